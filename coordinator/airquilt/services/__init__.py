"""One module for each thing that an operator does. Commands, routes and the cycle all call these."""
