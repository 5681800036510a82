"""`compare`: tell from what it is given which comparison is meant."""

from functools import partial

from mlgoscope.advisors import AdvisorSource
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.comparisons.checkpoints import Checkpoints, compare_checkpoints
from mlgoscope.comparisons.comparison import Comparison, compare_decisions
from mlgoscope.comparisons.drift import Drift, between_corpora, from_training
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, corpus_for, load_corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.models.checkpoints import Series, checkpoints_in, folder_name
from mlgoscope.models.loading import (
    ModelSource,
    load_model,
    load_one_of_several,
    require_features_used,
)


def compare(
    model: ModelSource | None,
    corpus: CorpusSource,
    against: ModelSource | Corpus = "heuristic",
    *,
    advisor: AdvisorSource | None = None,
    features: ColumnNames | None = None,
) -> Comparison | Drift | Checkpoints:
    """Count and describe the decisions that change, or the features that drift.

    Args:
        model: The policy, or a folder of checkpoints. It may be None if `against` is a corpus.
        corpus: The rows.
        against: Another model, "heuristic" or "logged", to compare decisions. "training" or a
            loaded `Corpus`, to compare the features' distributions.
        advisor, features: As for `load_model`. `features` is for each model with a packed input.

    Returns:
        A `Comparison` of decisions, the `Drift` of features, or a folder's `Checkpoints`.

    Example:
        >>> changes = ms.compare("sample-inliner-next", "sample-inliner-logs", "sample-inliner")
        >>> changes.model_differences()["feature"].tolist()
        ['cost_estimate']
    """
    load = partial(load_one_of_several, advisor=advisor, features=features)
    if model is None:
        require_features_used([], features)
        if not isinstance(against, Corpus):
            raise MlgoscopeError(
                "Without a model, a corpus can only be compared with another corpus."
            )
        return between_corpora(load_corpus(corpus), against)
    if len(paths := checkpoints_in(model)) > 1:
        if against != "heuristic":
            raise MlgoscopeError(
                f"{model} holds several checkpoints, and each is compared with the one before."
                " Name one of them to compare it with something else."
            )
        series = Series.of(folder_name(model), paths, load)
        require_features_used(series.models, features)
        return compare_checkpoints(series, corpus_for(series.advisor, corpus))
    model = load(model)
    if not (isinstance(against, Corpus) or against in ("training", "heuristic", "logged")):
        other = load(against, advisor=model.declared)
        require_features_used([model, other], features)
        model = load_model(model, other.declared)
        return compare_decisions(model, corpus_for(model.advisor, corpus), other)
    require_features_used([model], features)
    corpus = corpus_for(model.advisor, corpus)
    if isinstance(against, Corpus):
        return between_corpora(Binding(model, corpus).corpus, Binding(model, against).corpus)
    if against == "training":
        return from_training(model, corpus)
    return compare_decisions(model, corpus, "heuristic" if against == "heuristic" else "logged")
