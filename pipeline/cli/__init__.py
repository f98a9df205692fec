"""Private. The command line, which only parses. Each command imports its work when it runs, so --help is quick."""
