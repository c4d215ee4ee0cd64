"""Loading tables of counts, rates and populations: GBD downloads, and the exports of registries."""
