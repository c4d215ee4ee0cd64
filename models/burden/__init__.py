"""Trends and forecasts of disease burden. A panel is an array of sex by age band by year."""
