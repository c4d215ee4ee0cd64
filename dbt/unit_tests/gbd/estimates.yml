unit_tests:
  - name: bands_cover_all_ages_without_overlap
    description: 10-24 and 75+ are narrower than the groups they overlap, but no complete set of ages contains them.
    model: int_gbd_loaded_estimates
    given:
      - input: ref('int_gbd_checked_rows')
        format: csv
        rows: |
          panel_id,measure,location,sex,year,age,age_start,age_end,reason
          p,Deaths,Peru,Both,2000,<15,0,15,
          p,Deaths,Peru,Both,2000,10-24,10,25,
          p,Deaths,Peru,Both,2000,15-69,15,70,
          p,Deaths,Peru,Both,2000,70+,70,,
          p,Deaths,Peru,Both,2000,75+,75,,
          p,Deaths,Peru,Both,2000,All ages,0,,
          p,Deaths,Peru,Both,2000,<5,0,5,value is not a number
    expect:
      format: csv
      rows: |
        age,is_band
        <15,true
        10-24,false
        15-69,true
        70+,true
        75+,false
        All ages,false

  - name: both_sexes_are_weighted_by_implied_population
    description: The counts and rates imply 100,000 men and 300,000 women. A sum has no uncertainty interval.
    model: int_gbd_cells
    given:
      - input: ref('gbd_estimates')
        format: csv
        rows: |
          panel_id,round,measure,metric,location,sex,age,year,period_years,is_band,value,lower
          n,2021,Deaths,Number,Peru,Male,40-44,2000,1,true,50,45
          n,2021,Deaths,Number,Peru,Female,40-44,2000,1,true,30,25
          r,2021,Deaths,Rate,Peru,Male,40-44,2000,1,true,50,45
          r,2021,Deaths,Rate,Peru,Female,40-44,2000,1,true,10,8
      - {input: ref('int_gbd_population_panels'), rows: []}
      - {input: ref('int_gbd_populations'), rows: []}
    expect:
      format: csv
      rows: |
        metric,sex,value,lower,population
        Number,Male,50,45,100000
        Number,Female,30,25,300000
        Number,Both,80,,400000
        Rate,Male,50,45,100000
        Rate,Female,10,8,300000
        Rate,Both,20,,400000

  - name: yearly_sdi_takes_precedence_over_table_of_quintiles
    description: One id has one name in every year.
    model: gbd_sdi
    given:
      - input: ref('int_gbd_checked_rows')
        format: csv
        rows: |
          file_id,row_id,round,measure,metric,location,location_id,year,value
          1,1,2021,SDI,Index,Peru,123,2020,0.5
          1,2,2021,SDI,Index,Republic of Peru,123,2021,0.625
          1,3,2021,SDI,Reference index,Republic of Peru,123,2021,0.75
          1,4,2021,SDI,Quintile,Republic of Peru,123,2021,3
          1,5,2021,SDI,Reference index,Chad,204,2021,0.25
          1,6,2021,Deaths,Rate,Chad,204,2020,9
    expect:
      format: csv
      rows: |
        location,year,sdi,sdi_quintile
        Peru,2020,0.5,Middle SDI
        Peru,2021,0.625,Middle SDI
        Chad,2021,0.25,
