"""Each test generates tables, and checks that no difference or ratio of the published values yields a small count."""

from datetime import date
from itertools import combinations, islice

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure as Canvas

from analytics.report.absolute_risk import NET_BENEFIT_TITLES, merge_calibration_deciles, select_net_benefit_points
from analytics.report.absolute_risk_figures import draw_net_benefit
from analytics.report.associations import build_odds_ratio_cell
from analytics.report.blocks import HIDDEN
from analytics.report.characteristics import build_characteristics_table
from analytics.report.cohort import build_flow_chart, build_split_table
from analytics.report.cohort_counts import CohortCounts, CohortSize, DescribedCohort
from analytics.report.coverage import build_quarter_blocks
from analytics.report.discrimination import SCORE_METRIC_TITLES, THRESHOLD_METRIC_TITLES, summarize_discrimination
from analytics.report.risk_figures import draw_roc_curves
from analytics.report.suppression import SuppressionPolicy
from models.metrics import compute_roc_curve
from models.risk.selection import estimate_odds_ratios

POLICY = SuppressionPolicy()


def create_generators(count=300):
    return map(np.random.default_rng, range(count))


def sample_counts(rng, size):
    """Sample from zero, small counts, counts on both sides of the limit, and large counts."""
    return rng.choice([0, 1, 2, 9, 10, 11, 12, 25, 140], size)


def has_small_count(values):
    magnitudes = np.abs(np.asarray(values))
    return ((magnitudes >= 1) & (magnitudes <= 10)).any()


def compute_pairwise_differences(values):
    return [np.subtract(first, second) for first, second in combinations(values, 2)]


def create_counts(size=None, **tables):
    """Return a cohort's counts with only these `tables`."""
    names = ("variable", "cases", "controls")
    means = pl.DataFrame(schema=dict(zip(names, (pl.String, pl.Int64, pl.Int64), strict=True)))
    defaults = dict.fromkeys(["attrition", "characteristics", "quarters", "splits"]) | {"means": means}
    return CohortCounts(name="cohort", size=size, **defaults | tables)


def describe_alone(size=None, **tables):
    counts = create_counts(size, **tables)
    return DescribedCohort(counts, [counts])


def create_complete_size(case_count):
    return CohortSize(
        case_count=case_count,
        control_count=4 * case_count,
        distinct_control_count=4 * case_count,
        controls_per_case=4,
        incomplete_set_count=0,
    )


def create_characteristics(rows):
    characteristics = pl.DataFrame(rows, ["characteristic", "level", "cases", "controls"], orient="row")
    return characteristics.with_columns(title=pl.lit(""), feature="level", standardised_difference=0.1)


def test_small_counts_are_one_to_ten():
    assert [POLICY.has_small_count(count) for count in (0, 1, 10, 11)] == [False, True, True, False]
    assert POLICY.has_small_part_or_complement(95, 100)
    assert not POLICY.has_small_part_or_complement(100, 100)


def test_merged_rows_partition_table_without_small_counts():
    for rng in create_generators():
        table = sample_counts(rng, (rng.integers(1, 9), 2))
        groups = POLICY.merge_rows(table)
        expected_indices = [] if has_small_count(table.sum(0)) else list(range(len(table)))
        assert [index for group in groups for index in group] == expected_indices
        assert not has_small_count([table[group].sum(0) for group in groups])
        assert has_small_count(table) or len(groups) == len(table)
        assert len(SuppressionPolicy(0).merge_rows(table)) == len(table)


def test_flow_chart_boxes_never_differ_by_small_count():
    for rng in create_generators():
        person_counts = (11 + sample_counts(rng, 6).cumsum())[::-1]
        case_count = int(person_counts[-1])
        missing_count, repeat_count = map(int, sample_counts(rng, 2) % 13)
        size = CohortSize(
            case_count=case_count,
            control_count=4 * case_count - missing_count,
            distinct_control_count=4 * case_count - missing_count - repeat_count,
            controls_per_case=4,
            incomplete_set_count=min(missing_count, case_count),
        )
        attrition = pl.DataFrame({"description": list("ABCDEF"), "persons": person_counts})
        figure = build_flow_chart(describe_alone(size, attrition=attrition), POLICY)
        descriptions, box_counts = zip(*figure.draw_content.keywords["boxes"], strict=True)
        assert box_counts[-1] == case_count
        assert not has_small_count(compute_pairwise_differences(box_counts))
        assert "; ".join(descriptions).upper() == "A; B; C; D; E; F"
        if controls := figure.draw_content.keywords["control_count"]:
            assert not has_small_count([controls, 4 * case_count - controls, size.control_count - controls])
        assert not (has_small_count(size.incomplete_set_count) and "fewer than 4" in figure.caption)


def test_characteristics_table_discloses_no_small_count_by_subtraction():
    column_counts = set()
    for rng in create_generators(100):
        cases_by_age = sample_counts(rng, 6) + np.eye(6, dtype=int)[3] * 11
        missing_by_age = np.minimum(sample_counts(rng, 6), cases_by_age) * rng.integers(2)
        case_count = int(cases_by_age.sum())
        control_count = int((4 * cases_by_age - missing_by_age).sum())
        male_count, exposed_count = (min(int(count), case_count) for count in sample_counts(rng, 2))
        rows = [
            ("age", f"{10 * index + 30}-{10 * index + 39}", int(cases), int(4 * cases - missing_by_age[index]))
            for index, cases in enumerate(cases_by_age)
        ]
        rows += [
            ("sex", "M", male_count, 3 * male_count),
            ("sex", "F", case_count - male_count, control_count - 3 * male_count),
            ("condition", "496", case_count - exposed_count, control_count - exposed_count),
            ("condition", "011", exposed_count, exposed_count),
        ]
        size = CohortSize(
            case_count=case_count,
            control_count=control_count,
            distinct_control_count=control_count,
            controls_per_case=4,
            incomplete_set_count=int(missing_by_age.sum()),
        )
        table = build_characteristics_table(
            describe_alone(size, characteristics=create_characteristics(rows)), [], POLICY
        )
        column_counts.add(len(table.columns))
        for name, cases, percentage, controls, *_, difference in table.rows:
            assert cases != HIDDEN or difference == HIDDEN
            assert (cases == HIDDEN) == (percentage == HIDDEN)
            assert cases == HIDDEN or not has_small_count([cases, case_count - cases])
            if isinstance(controls, int):
                assert not has_small_count([controls, control_count - controls])
                assert name[0].isdigit() or not has_small_count(4 * cases - controls)
        for prefixes in ("Age", ("Male", "Female")):
            visible_counts = [row[1] for row in table.rows if row[0].startswith(prefixes)]
            assert not visible_counts or sum(visible_counts) == case_count  # no remainder to derive from the total
    assert column_counts == {5, 6}


def test_hidden_level_of_covariate_cannot_be_derived_from_other_levels():
    levels = {"never": 60, "former": 37, "current": 3}
    rows = [("covariate", f"covariate:smoking={level}", count, 4 * count) for level, count in levels.items()]
    cohort = describe_alone(create_complete_size(100), characteristics=create_characteristics(rows))
    assert [row[1] for row in build_characteristics_table(cohort, [], POLICY).rows] == [100, HIDDEN, HIDDEN, 60]


def test_tables_of_nested_cohorts_never_differ_by_small_count():
    """The second cohort has some of the first one's cases. `tables` has each one's cases by age, or by quarter."""
    days = pl.date_range(date(2010, 1, 1), date(2011, 4, 1), "1q", eager=True)
    publication_outcomes = set()
    for rng in create_generators(60):
        inner_counts, removed_counts = sample_counts(rng, (2, 6)) + np.eye(6, dtype=int)[[3, 2]] * 11
        tables = [inner_counts + removed_counts, inner_counts]
        exposed_counts = np.cumsum([rng.choice(inner_counts), rng.choice(removed_counts)])[::-1]
        excluded_counts = sample_counts(rng, 2).cumsum()[::-1]
        group = []
        for counts, exposed_count, excluded_count in zip(tables, exposed_counts, excluded_counts, strict=True):
            case_count = int(counts.sum())
            rows = [("age", f"{10 * index + 30}-", count, 4 * count) for index, count in enumerate(counts.tolist())]
            rows.append(("condition", "496", int(exposed_count), 4 * int(exposed_count)))
            attrition = pl.DataFrame(
                {"description": list("ABC"), "persons": [9000, case_count + excluded_count, case_count]}
            )
            group.append(
                create_counts(
                    create_complete_size(case_count),
                    attrition=attrition,
                    characteristics=create_characteristics(rows),
                    quarters=pl.DataFrame({"quarter": days, "cases": counts}),
                )
            )
        first, second = ({} for _ in group)
        for published, counts in zip((first, second), group, strict=True):
            cohort = DescribedCohort(counts, group)
            published |= {row[0]: row[1] for row in build_characteristics_table(cohort, [], POLICY).rows}
            _, quarter_table = build_quarter_blocks(counts.quarters, POLICY, [each.quarters for each in group])
            published |= {(start, end): count for start, end, count in quarter_table.rows}
            boxes = build_flow_chart(cohort, POLICY).draw_content.keywords["boxes"]
            published |= {name: count - boxes[-1][1] for name, count in boxes if name == "B"}
        assert second.keys() - {"B"} <= first.keys()  # the same bands and periods
        shared_keys = [key for key in first.keys() & second.keys() if HIDDEN not in (first[key], second[key])]
        assert not has_small_count([first[key] - second[key] for key in shared_keys])
        publication_outcomes.add("496" in shared_keys)
    assert publication_outcomes == {True, False}


def test_split_table_hides_small_counts_and_small_differences():
    def create_split_counts(deaths, outcomes, cases):
        columns = {"persons": [700, 100, 200], "deaths": deaths, "outcomes": outcomes, "cases": cases}
        splits = pl.DataFrame(columns).with_columns(person_years=1000.0)
        return create_counts(splits=splits, attrition=pl.DataFrame({"persons": [1004]}))

    group = [
        create_split_counts([70, 10, 20], [142, 30, 40], [140, 30, 40]),
        create_split_counts([50, 0, 0], [100, 27, 20], [100, 27, 20]),
    ]
    first, second = (
        list(zip(*build_split_table(DescribedCohort(each, group), POLICY).rows, strict=True)) for each in group
    )
    assert first[1] == (HIDDEN,) * 4  # 4 of the people in the data are never at risk
    assert first[3:] == [(*[HIDDEN] * 3, 100), ("140–150", "30–40", "40–50", "210–220"), (140, 30, 40, 210)]
    assert second[3:] == [(*[HIDDEN] * 3, 50), (*[HIDDEN] * 3, "147–157"), (*[HIDDEN] * 3, 147)]


@pytest.mark.parametrize(("exposed_cases", "is_hidden"), [(10, True), (11, False), (89, False), (90, True)])
def test_association_with_small_cell_is_hidden(exposed_cases, is_hidden):
    row = {"cases": 100, "controls": 400, "exposed_cases": exposed_cases, "exposed_controls": 100}
    cell = build_odds_ratio_cell(row | {"odds_ratio": 2.0, "lower": 1.0, "upper": 4.0}, POLICY)
    assert (cell == HIDDEN) == is_hidden


def test_quarters_are_merged_until_no_count_is_small():
    days = [date(2010, 10, 1), date(2011, 1, 1), date(2011, 4, 1), date(2011, 7, 1)]
    figure, table = build_quarter_blocks(pl.DataFrame({"quarter": days, "cases": [3, 12, 20, 0]}), POLICY)
    assert table.rows == [["2010 Q4", "2011 Q1", 15], ["2011 Q2", "2011 Q2", 20], ["2011 Q3", "2011 Q3", 0]]
    assert figure.draw_content.keywords["periods"] == [(2010.75, 2, 15), (2011.25, 1, 20), (2011.5, 1, 0)]


def test_roc_points_never_differ_by_small_count():
    suppression_outcomes = set()
    for rng in create_generators(100):
        case_count = int(rng.integers(11, 120))
        is_case = np.arange(5 * case_count) < case_count
        scores = np.round(rng.normal(is_case * rng.uniform(0, 3)), rng.integers(3))
        _, sensitivity, specificity = compute_roc_curve(is_case, scores)
        index = rng.integers(len(sensitivity))
        values = dict.fromkeys([*SCORE_METRIC_TITLES, *THRESHOLD_METRIC_TITLES], 0.5)
        values |= {"sensitivity": sensitivity[index], "specificity": specificity[index]}
        metrics = {name: {"value": value, "lower": None, "upper": None} for name, value in values.items()}
        roc_points = pl.DataFrame({"sensitivity": sensitivity, "specificity": specificity})
        cells, curve = summarize_discrimination(metrics, roc_points, case_count, 4 * case_count, POLICY)
        published_points = [(0, 0), *curve]
        if HIDDEN not in cells:
            published_points.append((sensitivity[index], 1 - specificity[index]))
        assert tuple(curve[-1]) == (1, 1)
        published_counts = np.rint(np.multiply(published_points, [case_count, 4 * case_count]))
        assert not has_small_count(compute_pairwise_differences(published_counts))
        suppression_outcomes.add(HIDDEN in cells)
    assert suppression_outcomes == {True, False}


def test_calibration_groups_preserve_totals_without_small_counts():
    for rng in create_generators(100):
        outcomes = sample_counts(rng, 10) + np.eye(10, dtype=int)[9] * 11
        error_factors = np.exp(1.959964 / np.sqrt(np.maximum(outcomes, 1)))
        deciles = pl.DataFrame({"outcomes": outcomes, "observed": outcomes / 500, "upper": error_factors})
        deciles = deciles.with_columns(persons=500, expected=0.1, observed_over_expected=1.0)
        groups = merge_calibration_deciles(deciles, POLICY)
        assert not has_small_count(groups["outcomes"])
        assert groups["outcomes"].sum() == outcomes.sum()
        groups = groups.filter(pl.col("outcomes") > 0)
        np.testing.assert_allclose(groups["observed"], groups["outcomes"] / groups["persons"])
        np.testing.assert_allclose(groups["upper"] / groups["observed"], np.exp(1.959964 / groups["outcomes"].sqrt()))


def test_net_benefit_thresholds_never_differ_by_small_count():
    person_count = 5000
    for rng in create_generators(100):
        true_positives = sample_counts(rng, 12).cumsum()
        outcome_count = int(true_positives[-1] + 11)
        screened_counts = 20 * np.arange(1, 13) + true_positives
        thresholds = pl.DataFrame(
            {
                "threshold": true_positives,
                "sensitivity": true_positives / outcome_count,
                "share_screened": screened_counts / person_count,
            }
            | dict.fromkeys(NET_BENEFIT_TITLES, true_positives / person_count)
        )
        points = select_net_benefit_points(thresholds, person_count, outcome_count, POLICY).drop_nulls()
        assert points.height
        assert not has_small_count(compute_pairwise_differences([0, *points["threshold"], outcome_count]))
        assert (np.rint(points["By the model"] * person_count) % 2 == 0).all()


@pytest.mark.parametrize("controls_per_case", [1, 4])
def test_published_odds_ratio_has_no_small_cell(controls_per_case):
    published_count = 0
    for rng in create_generators(100):
        set_ids, positions = np.divmod(np.arange(150 * (controls_per_case + 1)), controls_per_case + 1)
        is_case = positions == 0
        is_exposed = rng.random(len(set_ids)) < np.where(is_case, *rng.uniform(0.01, 0.3, 2))
        covariates = np.empty((len(set_ids), 0))
        _, lower, upper = estimate_odds_ratios(is_exposed[:, None] * 1.0, covariates, is_case, set_ids)[0]
        if not np.isnan(lower) and not POLICY.is_odds_ratio_disclosive(lower, upper):
            published_count += 1
            assert np.bincount(2 * is_exposed + is_case, minlength=4).min() > 10
    assert 10 < published_count < 100


def compute_max_error_count(cells, ranges):
    matrix = cells.reshape(2, 2)
    return POLICY.compute_accuracy_bound(matrix, matrix, ranges)[0]


def test_ranges_and_accuracy_never_determine_small_confusion_cell():
    publication_outcomes = set()
    for rng in create_generators(600):
        matrix = rng.choice([0, 1, 2, 5, 9, 10, 11, 12, 19, 20, 21, 140], (2, 2))
        ranges = POLICY.compute_cell_ranges(matrix, matrix)
        assert ranges.is_exact == (not has_small_count(matrix))
        assert (ranges.minimum <= matrix).all()
        assert (matrix <= ranges.maximum).all()
        if ranges.is_exact:
            continue
        range_sizes = (ranges.maximum - ranges.minimum + 1).ravel()
        candidates = np.indices(range_sizes).reshape(4, -1).T + ranges.minimum.ravel()
        candidates = candidates[((candidates > 0) & (candidates <= 10)).any(axis=1)]  # ranges imply a small cell
        if (matrix.sum(axis=1) > 10).all():  # the class sizes may be published
            candidates = candidates[(candidates.reshape(-1, 2, 2).sum(axis=2) == matrix.sum(axis=1)).all(axis=1)]
        is_accuracy_published = not POLICY.is_accuracy_disclosive(matrix, ranges)
        publication_outcomes.add(is_accuracy_published)
        if is_accuracy_published:
            correct_count = np.trace(matrix)
            error_count = matrix.sum() - correct_count
            assert not has_small_count([correct_count, error_count])
            candidates = candidates[
                (candidates[:, [0, 3]].sum(1) == correct_count) & (candidates[:, [1, 2]].sum(1) == error_count)
            ]
        else:
            max_error_count, min_accuracy = POLICY.compute_accuracy_bound(matrix, matrix, ranges)
            assert min_accuracy <= np.trace(matrix) / matrix.sum() + 1e-12
            # The bound is published, so only matrices with the same bound remain possible. 30 of them suffice.
            same_bound = (
                row for row in rng.permutation(candidates) if compute_max_error_count(row, ranges) == max_error_count
            )
            candidates = np.array(list(islice(same_bound, 30)))
        for index, count in enumerate(matrix.ravel()):
            assert not has_small_count(count) or len(set(candidates[:, index])) > 1
    assert publication_outcomes == {True, False}


def test_cell_with_many_images_of_few_patients_is_binned():
    ranges = POLICY.compute_cell_ranges(np.array([[200, 24], [0, 95]]), np.array([[70, 3], [0, 40]]))
    assert ranges.minimum.tolist() == [[181, 0], [0, 61]]
    assert ranges.maximum.tolist() == [[240, 30], [30, 120]]


@pytest.mark.parametrize("cells", [[[18, 2], [3, 16]], [[20, 0], [5, 14]]])
def test_accuracy_of_34_in_39_has_useful_bound(cells):
    matrix = np.array(cells)
    ranges = POLICY.compute_cell_ranges(matrix, matrix)
    assert POLICY.is_accuracy_disclosive(matrix, ranges)
    assert POLICY.compute_accuracy_bound(matrix, matrix, ranges) == pytest.approx((10, 29 / 39))


def test_hidden_thresholds_leave_gap_in_decision_curve():
    true_positives = np.array([20, 40, 43, 46, 60])
    thresholds = pl.DataFrame(
        {"threshold": [0.05, 0.04, 0.03, 0.02, 0.01], "sensitivity": true_positives / 80}
        | dict.fromkeys(["share_screened", *NET_BENEFIT_TITLES], true_positives / 100)
    )
    canvas = Canvas()
    draw_net_benefit(canvas, select_net_benefit_points(thresholds, 1000, 80, POLICY))
    _, *curves = canvas.axes[0].lines
    assert [np.isnan(curve.get_ydata()).tolist() for curve in curves] == [[False, False, True, True, False]] * 3


def test_thinned_roc_points_are_not_joined():
    canvas = Canvas()
    draw_roc_curves(canvas, {"model": np.array([[0.5, 0.1], [1, 1]])}, is_thinned=True)
    assert canvas.axes[0].lines[-1].get_linestyle() == "None"


@pytest.mark.parametrize(
    ("warning", "expected"),
    [
        ("The metrics exclude 24 images of 1 patient.", "The metrics exclude 24 images of 1–10 patients."),
        ("Only 10 test people and 0 cases", "Only 1–10 test people and 0 cases"),
        ("1,003 images, 5 years, 2 series", "1,003 images, 5 years, 2 series"),
    ],
)
def test_small_counts_in_warnings_are_suppressed(warning, expected):
    assert POLICY.suppress_counts_in_text(warning) == expected
    assert SuppressionPolicy(0).suppress_counts_in_text(warning) == warning
