unit_tests:
  - name: summary_ranks_only_countries
    description: A change from zero is undefined.
    model: gbd_summary
    given:
      - input: ref('gbd_burden')
        format: csv
        rows: |
          location,level,year,count,rate
          Peru,Country,2000,100,8
          Peru,Country,2010,150,6
          Chad,Country,2000,0,0
          Chad,Country,2010,10,9
          Andean Latin America,Region,2000,200,10
          Andean Latin America,Region,2010,400,20
    expect:
      format: csv
      rows: |
        location,from_year,to_year,count_change,rate_change,rate_rank
        Peru,2000,2010,50,-25,2
        Chad,2000,2010,,,1
        Andean Latin America,2000,2010,100,100,

  - name: ratios_compare_same_ages_and_prefer_loaded_share
    description: The women's incidence is for other ages, so incidence has no ratio of men to women.
    model: gbd_ratios
    given:
      - input: ref('gbd_burden')
        format: csv
        rows: |
          measure,risk,location,sex,ages,year,count
          Deaths,,Peru,Male,All ages,2000,60
          Deaths,,Peru,Female,All ages,2000,40
          Deaths,Smoking,Peru,Male,All ages,2000,33
          Deaths,Radon,Peru,Male,All ages,2000,15
          Incidence,,Peru,Male,All ages,2000,80
          Incidence,,Peru,Female,40+,2000,50
      - input: ref('gbd_estimates')
        format: csv
        rows: |
          panel_id,measure,metric,risk,location,sex,age,age_start,is_band,year,value,lower
          p,Deaths,Percent,Smoking,Peru,Male,All ages,0,false,2000,0.5,0.375
    expect:
      format: csv
      rows: |
        ratio,risk,sex,value,lower
        Male to female,,Male,1.5,
        Deaths to incidence,,Male,0.75,
        Risk share,Smoking,Male,0.5,0.375
        Risk share,Radon,Male,0.25,

  - name: correlation_needs_five_countries
    description: In 2001 the fifth location is a region.
    model: gbd_sdi_correlations
    given:
      - input: ref('gbd_burden')
        format: csv
        rows: |
          level,year,sdi,rate
          Country,2000,0.1,5
          Country,2000,0.2,4
          Country,2000,0.3,3
          Country,2000,0.4,2
          Country,2000,0.5,1
          Country,2001,0.1,5
          Country,2001,0.2,4
          Country,2001,0.3,3
          Country,2001,0.4,2
          Region,2001,0.5,1
      - {input: ref('gbd_summary'), rows: []}
    expect:
      format: csv
      rows: |
        quantity,year,country_count
        rate,2000,5

  - name: decomposition_counts_ages_without_cases_in_population_size
    description: The population stays at 1,024 while children, who have no cases, are replaced by older people.
    model: gbd_decomposition
    given:
      - input: ref('int_gbd_bands')
        format: csv
        rows: |
          topic_id,panel_id,metric,sex,is_selected,year,age,age_start,age_end,value,population
          1,p,Number,Both,true,2000,<50,0,50,0,
          1,p,Number,Both,true,2000,50+,50,,16,256
          1,p,Number,Both,true,2020,<50,0,50,0,
          1,p,Number,Both,true,2020,50+,50,,32,512
      - input: ref('int_gbd_totals')
        format: csv
        rows: |
          panel_id,sex,is_selected,year,ages,band_ages,population
          p,Both,true,2000,All ages,All ages,1024
          p,Both,true,2020,All ages,All ages,1024
    expect:
      format: csv
      rows: |
        ages,growth,ageing,rates,change
        All ages,0,16,0,16
