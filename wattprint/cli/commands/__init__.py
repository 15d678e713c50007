"""The commands' options and help. Each imports its work only when run, so help is quick."""
