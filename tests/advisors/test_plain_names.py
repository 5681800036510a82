import pytest

from mlgoscope.advisors import ADVISORS, INLINER, load_advisor
from tests.advisors.unroll import ELEMENTS, unroll_files


@pytest.mark.parametrize("advisor", ADVISORS, ids=lambda advisor: advisor.name)
def test_each_of_llvms_features_has_a_short_plain_name_of_its_own(advisor):
    titles = [feature.title for feature in advisor.features]
    assert len(set(titles)) == len(titles)
    assert all(" " in title and "_" not in title and len(title) < 35 for title in titles)


def test_any_other_feature_goes_by_its_raw_name(tmp_path):
    assert INLINER.title_of("callee_users") == "callee's users"
    assert INLINER.title_of("my_feature") == "my_feature"
    assert load_advisor(unroll_files(tmp_path)[1]).title_of(ELEMENTS[0]) == ELEMENTS[0]
