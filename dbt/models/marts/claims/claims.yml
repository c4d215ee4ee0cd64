models:
  - name: cohort
    description: >
      One row per cohort and member of a matched set. A person can be in several sets, and a case after being a control.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: set_id, description: "The matched set, named by its case's id"}
      - {name: person_id, description: The member}
      - {name: is_case, description: Whether the member is the set's case}
      - {name: index_date, description: "The day of the case's diagnosis, which the controls inherit"}
      - {name: sex, description: M or F}
      - {name: birth_year, description: The year of birth}
      - {name: observed_years, description: The enrolled and observable part of the look-back}
      - {name: split, description: "train, validation or test, from a seeded hash of the person's id"}
      - {name: age, description: Whole years on the index date}
  - name: features
    description: >
      One row per cohort, member of a matched set and feature. No row means 0, or unknown for a measurement or a
      covariate.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: set_id, description: "The matched set, named by its case's id"}
      - {name: person_id, description: The member}
      - {name: feature, description: "The kind and the code, such as icd9:496 or measurement:bmi"}
      - {name: value, description: "1 for a code, a list or a categorical covariate, and otherwise the number"}
      - {name: years_before, description: "Years from a code's or list's earliest event to the index date, rounded up"}
      - {name: event_count, description: "The number of events of a code or list"}
      - {name: days_since_last, description: "Days from a code's or list's latest event to the index date"}
  - name: feature_catalog
    description: >
      One row per cohort and feature that the loaded data can give, whether or not a member has it.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: feature, description: The kind and the code}
      - {name: kind, description: The part of the name before the colon}
      - {name: title, description: "The feature in words, or its code if there is no title"}
      - {name: icd9, description: "The dotted code, for an ICD-9 feature"}
      - {name: parent_feature, description: The next broader level of an ICD or ATC code; null at the top}
      - {name: is_numeric, description: "Whether the value is a quantity, not a presence"}
      - {name: overlapping_features, description: The other code and list features that share an event with it}
  - name: cohort_history
    description: >
      One row per cohort, member and ICD-9 category seen in the look-back. No row means 0.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: set_id, description: "The matched set, named by its case's id"}
      - {name: person_id, description: The member}
      - {name: icd9, description: "The three-character category, or four for E codes"}
      - {name: years_before, description: "Years from its earliest diagnosis to the index date, rounded up"}
  - name: cohort_attrition
    description: >
      One row per cohort and step of its definition.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: step, description: The order of the steps}
      - {name: description, description: What is counted}
      - {name: persons, description: The number of people}
      - {name: kind, description: "remaining, for the steps that define the cases; matching, for the matching counts"}
  - name: cohort_characteristics
    description: >
      One row per cohort and sex, age band or top-level yes/no feature, with counts of cases and of controls.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: characteristic, description: "total, sex, age, condition (ICD-9), or another feature's kind"}
      - {name: level, description: "The sex, the band of age on the index date, or the feature's code"}
      - {name: title, description: The feature's title}
      - {name: cases, description: The number of cases with this level}
      - {name: controls, description: "The number of controls with this level, counted once per matched set"}
      - {name: case_share, description: This level's share of all cases}
      - {name: control_share, description: This level's share of all controls}
      - {name: feature, description: "The feature's name; null for total, sex and age"}
      - {name: standardised_difference, description: The difference of the shares over the root of the mean variance}
  - name: cohort_means
    description: >
      One row per cohort and numeric variable, with its mean and standard deviation in cases and in controls.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: variable, description: "age, observed_years, or a numeric feature's name"}
      - {name: cases, description: The number of cases with a value}
      - {name: controls, description: "The number of controls with a value, counted once per matched set"}
      - {name: case_mean, description: The mean of the cases}
      - {name: control_mean, description: The mean of the controls}
      - {name: case_sd, description: The standard deviation of the cases}
      - {name: control_sd, description: The standard deviation of the controls}
      - {name: title, description: The variable in words}
      - {name: standardised_difference, description: The difference of the means over the root of the mean variance}
  - name: cohort_follow_up
    description: >
      One row per cohort and split, for the population from which the matched sets are drawn.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: split, description: "train, validation or test"}
      - {name: persons, description: The people who are eligible and free of the outcome on a day of the study period}
      - {name: outcomes, description: "Those who have the outcome while eligible, with or without a matched control"}
      - {name: deaths, description: Those whose time at risk ends in death without the outcome}
      - {name: person_years, description: Their total time at risk}
  - name: cohort_designs
    description: >
      One row per cohort, with the rules that were derived for it and what the build did with them.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: base_cohort, description: "For a cutoff cohort, the cohort that it truncates"}
      - {name: outcome_title, description: "The outcome in words, or its codes"}
      - {name: outcome_source, description: Where the outcome's codes come from}
      - {name: is_cancer, description: "Whether the outcome is a cancer, and brings the cancer rules"}
      - {name: case_source, description: registry or claims}
      - {name: outcome_codes, description: The codes that define the outcome in claims}
      - {name: outcome_sites, description: The sites that define it in a registry; null if none do}
      - {name: earlier_disease_codes, description: The codes that make a person ineligible}
      - {name: non_feature_codes, description: The further codes that are never features}
      - {name: workup_days, description: Days before the index date in which earlier disease is ignored}
      - {name: data_through, description: The last day of data that was used; null for all}
      - {name: claims_from, description: The first day that the diagnoses cover; null with no diagnosis}
      - {name: claims_to, description: The last day that the diagnoses cover}
      - {name: registry_from, description: The first day that the registry covers; null with no registry}
      - {name: registry_to, description: The last day that the registry covers}
      - {name: summary, description: The text that the build prints}
  - name: source_coverage
    description: >
      One row per cohort and source of events, with the period in which its data is dense.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: source, description: "diagnosis, drug, procedure, measurement or registry"}
      - {name: first_day, description: "The first day covered, or the setting registry_from"}
      - {name: last_day, description: "The last day covered, or the setting registry_to"}
      - {name: events, description: The number of dated events}
      - {name: events_outside, description: How many of them are dated outside the period}
  - name: cases_by_quarter
    description: >
      One row per cohort and quarter, from its first case to the end of its study period.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: quarter, description: The quarter's first day}
      - {name: cases, description: The cohort's cases whose index date is in the quarter}
  - name: follow_up_period
    description: >
      One row per cohort, for the period in which people are both eligible and followed.
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: first_day, description: The 5th percentile of the dates on which eligibility starts}
      - {name: last_day, description: The last day on which anybody was followed}
      - {name: persons, description: The people outside the test split who are ever eligible}
  - name: people_at_risk
    description: >
      One row per day and person who is eligible then and has had no outcome. It is a table function,
      people_at_risk(cohort_name, days, share, splits).
    columns:
      - {name: set_id, description: The day}
      - {name: person_id, description: The person}
      - {name: index_date, description: The day}
      - {name: sex, description: M or F}
      - {name: birth_date, description: The date of birth}
      - {name: birth_year, description: The year of birth}
      - {name: split, description: "train, validation or test"}
      - {name: weight, description: "1 for someone who later has the outcome, and otherwise 1 / share"}
      - {name: observed_years, description: The enrolled and observable part of the look-back}
      - {name: ending, description: "outcome, death or censored"}
      - {name: years_followed, description: Years from the day to the ending}
  - name: features_at_risk
    description: >
      One row per day, person at risk and feature. It is a table function, features_at_risk(cohort_name, days, share,
      splits, feature_names).
    columns:
      - {name: cohort, description: "The cohort's name: main, an entry of the setting `cohorts`, or a cutoff cohort"}
      - {name: set_id, description: The day}
      - {name: person_id, description: The person}
      - {name: feature, description: One of feature_names}
      - {name: value, description: As in features}
      - {name: years_before, description: As in features}
      - {name: event_count, description: As in features}
      - {name: days_since_last, description: As in features}
