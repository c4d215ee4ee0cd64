"""`analytics simulate`."""

from pathlib import Path

from analytics.progress import track_progress
from analytics.risk.options import SimulationOptions
from analytics.simulate.claims import simulate_claims
from analytics.summary import Summary, format_count


def run_simulation(output_directory: Path, options: SimulationOptions) -> Summary:
    """Write simulated claims in the `simple` layout, and their true effects in truth.json."""
    with track_progress("Simulating people", options.persons) as advance_progress:
        simulate_claims(
            output_directory,
            options.persons,
            options.seed,
            options.effects,
            advance_progress,
            options.outcome,
            options.world,
            options.incidence_ratio,
        )
    person_count = format_count(options.persons, "simulated person", "simulated people")
    return Summary(
        f"Wrote the claims of {person_count} to {output_directory}.",
        notes=[f"Next, in a study: analytics load claims {output_directory}"],
    )
