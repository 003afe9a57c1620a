"""Finding, adding and watching the services that we poll."""
