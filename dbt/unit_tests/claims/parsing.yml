unit_tests:
  - name: date_parser_accepts_supported_formats_and_nullifies_invalid_dates
    model: int_claim_days
    given:
      - input: ref('stg_event_rows')
        rows:
          - {file_id: 1, date: "2007-03-04"}
          - {file_id: 1, date: "20070304"}
          - {file_id: 1, date: " 2007/3/4 "}
          - {file_id: 1, date: "04mar2007"}
          - {file_id: 1, date: "4 March 2007"}
          - {file_id: 1, date: "Mar 4, 2007"}
          - {file_id: 1, date: "2007年3月4日"}
          - {file_id: 1, date: "3/4/2007"}
          - {file_id: 2, date: "04.03.2007"}
          - {file_id: 2, date: "03/14/2007"}
          - {file_id: 1, date: "2007-02-30"}
          - {file_id: 1, date: "0007-03-04"}
          - {file_id: 1, date: "39145"}
      - {input: "source('raw', 'files')", rows: [{file_id: 1, day_first: false}, {file_id: 2, day_first: true}]}
    expect:
      rows:
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: 2007-03-04}
        - {day: null}
        - {day: null}
        - {day: null}
        - {day: null}
