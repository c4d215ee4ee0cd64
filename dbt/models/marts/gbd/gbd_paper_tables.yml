# tests/dbt/burden checks each `grain`, so that a study's build does not pay for it.
models:
  - name: gbd_burden
    description: One row per measure, cause, risk, location, sex and chosen year. The count and the rate that a paper reports.
    config:
      meta:
        grain: [round, measure, cause, risk, location, location_id, sex, year]
    columns:
      - &round {name: round, description: "The GBD round, such as 2021, or `unknown`"}
      - &measure {name: measure, description: "Such as Deaths, Incidence, Prevalence or DALYs"}
      - &cause {name: cause, description: "The cause, as the file names it"}
      - &risk {name: risk, description: "The risk factor, if the estimate is attributed to one"}
      - &location {name: location, description: "The location name in the file"}
      - &location_id {name: location_id, description: "GBD's id for the location, if the file has it"}
      - &sex {name: sex, description: "Male, Female or Both"}
      - &ages {name: ages, description: "The ages of the count and the rate, such as All ages or 15-49"}
      - &year {name: year, description: "The calendar year, or the middle year of a period"}
      - {name: count, description: "The count"}
      - {name: count_lower, description: "The lower bound of GBD's 95% uncertainty interval; null for a derived value"}
      - {name: count_upper, description: "The upper bound of that interval"}
      - {name: rate, description: "The rate"}
      - {name: rate_lower, description: "The lower bound of GBD's 95% uncertainty interval; null for a derived value"}
      - {name: rate_upper, description: "The upper bound of that interval"}
      - {name: population, description: "The population of those ages"}
      - &rate_type {name: rate_type, description: "Age-standardized, or Crude if no standardised rate can be had"}
      - &standard {name: standard, description: "The standard population, or null for a rate as it was loaded"}
      - &level {name: level, description: "Global, SDI quintile, WHO region, Super-region, Region, Country, or Other for any other location"}
      - &region {name: region, description: "A country's GBD region"}
      - &super_region {name: super_region, description: "The GBD super-region of a country or a region"}
      - &iso3 {name: iso3, description: "A country's ISO 3166 code"}
      - &longitude {name: longitude, description: "The position of a state that is too small to see on a world map"}
      - &latitude {name: latitude, description: "The latitude of that position"}
      - &unit {name: unit, description: "The unit of the rate"}
      - &sdi {name: sdi, description: "The Socio-demographic Index, from 0 to 1"}
      - &sdi_quintile {name: sdi_quintile, description: "IHME's quintile of the location, if its table of quintiles is loaded"}

  - name: gbd_summary
    description: One row per measure, cause, risk, location and sex. Table 1 of a burden paper.
    config:
      meta:
        grain: [round, measure, cause, risk, location, location_id, sex]
    columns:
      - *round
      - *measure
      - *cause
      - *risk
      - *location
      - *location_id
      - *sex
      - *level
      - *region
      - *super_region
      - *iso3
      - *longitude
      - *latitude
      - *sdi_quintile
      - *ages
      - *rate_type
      - *standard
      - *unit
      - {name: from_year, description: "The first year"}
      - {name: to_year, description: "The last year"}
      - {name: from_count, description: "The count in the first year"}
      - {name: from_count_lower, description: "The lower bound of GBD's 95% uncertainty interval; null for a derived value"}
      - {name: from_count_upper, description: "The upper bound of that interval"}
      - {name: to_count, description: "The count in the last year"}
      - {name: to_count_lower, description: "The lower bound of GBD's 95% uncertainty interval; null for a derived value"}
      - {name: to_count_upper, description: "The upper bound of that interval"}
      - {name: count_change, description: "The change in the count, in percent"}
      - {name: from_rate, description: "The rate in the first year"}
      - {name: from_rate_lower, description: "The lower bound of GBD's 95% uncertainty interval; null for a derived value"}
      - {name: from_rate_upper, description: "The upper bound of that interval"}
      - {name: to_rate, description: "The rate in the last year"}
      - {name: to_rate_lower, description: "The lower bound of GBD's 95% uncertainty interval; null for a derived value"}
      - {name: to_rate_upper, description: "The upper bound of that interval"}
      - {name: rate_change, description: "The change in the rate, in percent"}
      - {name: eapc, description: "The estimated annual percentage change of the rate"}
      - {name: eapc_lower, description: "The lower bound of its 95% confidence interval"}
      - {name: eapc_upper, description: "The upper bound of that interval"}
      - {name: sdi_year, description: "The last of the years that has an SDI, which `sdi` is for"}
      - {name: rate_rank, description: "A country's rank among countries by `to_rate`; 1 is the highest"}
      - *sdi

  - name: gbd_sdi
    description: One row per round of SDI, location and year.
    config:
      meta:
        grain: [round, location, location_id, year]
    columns:
      - *round
      - *location
      - *location_id
      - *year
      - *sdi
      - *sdi_quintile

  - name: gbd_sdi_correlations
    description: One row per measure, cause, risk, sex, kind of rate, quantity and year. Rank correlations across countries.
    config:
      meta:
        grain: [round, measure, cause, risk, sex, ages, rate_type, standard, quantity, year]
    columns:
      - *round
      - *measure
      - *cause
      - *risk
      - *sex
      - *ages
      - *rate_type
      - *standard
      - *year
      - &country_count {name: country_count, description: "The number of countries compared"}
      - {name: quantity, description: "`rate`, or `EAPC` for the EAPC over the chosen years against the SDI of `year`"}
      - {name: rho, description: "Spearman's correlation with SDI"}
      - {name: lower, description: "The lower bound of its 95% confidence interval"}
      - {name: upper, description: "The upper bound of that interval"}
      - {name: p_value, description: "The two-sided p-value for no correlation"}

  - name: gbd_expected_rates
    description: One row per measure, cause, risk, sex, kind of rate and SDI, in steps of 0.01.
    config:
      meta:
        grain: [round, measure, cause, risk, sex, ages, rate_type, standard, sdi]
    columns:
      - *round
      - *measure
      - *cause
      - *risk
      - *sex
      - *ages
      - *rate_type
      - *standard
      - *sdi
      - {name: expected_rate, description: "The LOESS fit of rate on SDI over all countries and chosen years"}

  - name: gbd_inequality
    description: One row per measure, cause, risk, sex, kind of rate and year. Inequality between countries by SDI.
    config:
      meta:
        grain: [round, measure, cause, risk, sex, ages, rate_type, standard, year]
    columns:
      - *round
      - *measure
      - *cause
      - *risk
      - *sex
      - *ages
      - *rate_type
      - *standard
      - *year
      - *country_count
      - {name: mean_rate, description: "The mean of the countries' rates, weighted by population"}
      - {name: intercept, description: "The fitted rate at the lowest SDI"}
      - {name: slope_index, description: "The fitted rate at the highest SDI minus that at the lowest"}
      - {name: slope_index_lower, description: "The lower bound of its 95% confidence interval"}
      - {name: slope_index_upper, description: "The upper bound of that interval"}
      - {name: concentration_index, description: "From -1 to 1; negative if the burden falls mostly on countries of low SDI"}
      - {name: concentration_index_lower, description: "The lower bound of its 95% confidence interval"}
      - {name: concentration_index_upper, description: "The upper bound of that interval"}
      - {name: countries, description: "The points of the regression and of the concentration curve, in order of SDI"}

  - name: gbd_ratios
    description: One row per ratio, series of its numerator, basis and year.
    config:
      meta:
        grain: [round, measure, cause, risk, location, location_id, sex, ratio, ages, basis, year]
    columns:
      - *round
      - *measure
      - *cause
      - *risk
      - *location
      - *location_id
      - *sex
      - *ages
      - *year
      - {name: ratio, description: "Male to female, Deaths to incidence, or Risk share"}
      - {name: basis, description: "Number for a ratio of counts; Age-standardized or Crude for one of rates"}
      - {name: value, description: "The ratio. A risk's share is a fraction"}
      - {name: lower, description: "The lower bound of GBD's 95% uncertainty interval, for a share loaded as Percent"}
      - {name: upper, description: "The upper bound of that interval"}

  - name: gbd_omissions
    description: One row per series, statistic that cannot be computed, and reason.
    config:
      meta:
        grain: [round, measure, cause, risk, location, location_id, sex, statistic, detail, reason]
    columns:
      - *round
      - *measure
      - *cause
      - *risk
      - *location
      - *location_id
      - *sex
      - {name: statistic, description: "Such as Standardised rate, EAPC, Decomposition or Inequality"}
      - {name: detail, description: "The years that lack it or, for an EAPC, the metric, age and standard"}
      - {name: reason, description: "Why it cannot be computed, and what would give it"}
