# Without this, pyswarms writes report.log into the current folder and takes over root logging.
version: 1
incremental: true
