models:
  - name: rejected_rows
    description: One row per source row that no mart uses, and per unusable code in a row that is otherwise used.
    columns:
      - {name: source, description: "claims, gbd or images"}
      - {name: file, description: The file that the row came from}
      - {name: scope, description: "row; code or value, where the rest of the row was used; or surplus row, for a GBD duplicate or non-estimate, or a spell of an unknown person"}
      - {name: reason, description: The rejection reason}
      - {name: content, description: The row's values, as text}
