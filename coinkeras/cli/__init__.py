"""The command line: compose the config, call the library, print."""
