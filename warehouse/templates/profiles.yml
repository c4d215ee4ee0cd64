epimart:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      # Beside this file, wherever the study is moved to and wherever dbt is run from.
      path: "{{ flags.PROFILES_DIR }}/warehouse.duckdb"
      threads: 1 # DuckDB itself uses every core
      retries: {connect_attempts: 3} # while another program holds the file
    # For `analytics build --target spark`. As it stands, it starts Spark on this computer.
    spark:
      type: spark
      method: session
      host: unused # dbt-spark insists on one
      schema: epimart # each build works in a schema of its own that starts with this, and then drops it
      threads: 1
      server_side_parameters: # any Spark settings, with their values in quotes
        spark.master: "local[*]" # or a cluster: yarn, spark://HOST:7077, k8s://https://HOST:PORT
