"""What residents see. Nodes hang on people's homes, so it is worked out without their true positions."""
