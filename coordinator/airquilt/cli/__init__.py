"""The command line: options in, tables out. The work is done elsewhere."""
