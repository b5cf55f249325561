"""A category for each task that has text and none, learnt from the tasks that have both.

It is a one-against-rest linear SVM on words and stems:

    score(text, c) = sum over the text's terms t of w[t, c] / sqrt(number of its terms)

A term has weights only for the categories that use it most and for the largest ones, so the cost
does not grow with the number of categories.
"""

import warnings

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from crowdmatch.models.arrays import Floats
from crowdmatch.settings import Settings

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+|$"
CHARACTERS_READ = 400
STEM_LENGTH = 4
EXAMPLES = 40_000
LEAST_EXAMPLES_PER_CATEGORY = 20
TEXTS_AT_ONCE = 20_000
CATEGORIES_PER_TERM = 2
SHARED_PAIRS = 40_000
"""Examples times largest categories. With few examples, every term has every category."""
PASSES = 5


def categorise(texts: pl.Series, categories: pl.Series, settings: Settings) -> pl.Series:
    """`categories`, filled in wherever there is text."""
    tasks = pl.DataFrame({"text": texts.str.head(CHARACTERS_READ), "category": categories})
    examples = _sample(tasks.drop_nulls(), settings.seed)
    unknown = tasks.filter(pl.col("category").is_null())["text"].drop_nulls().unique()
    if examples.is_empty() or unknown.is_empty():
        return categories
    names = examples["category"].unique().sort()
    if len(names) == 1:
        return categories.set(categories.is_null() & texts.is_not_null(), names[0])
    codes = examples["category"].cast(pl.Enum(names)).to_physical().cast(pl.Int32)
    terms = _terms(examples["text"])
    features = _features(terms, codes)
    vocabulary = features.select(pl.col("term").unique(maintain_order=True)).with_row_index("place")
    places = features["term"].rle_id().to_numpy(), features["code"].to_numpy()
    weights = csr_array((_fit(terms, codes, features, settings.seed), places))

    def classify(some: pl.DataFrame) -> pl.Series:
        found = _terms(some["text"]).join(vocabulary, on="term")
        places = found["row"].to_numpy(), found["place"].to_numpy()
        scores = (
            csr_array((np.ones(found.height), places), (some.height, vocabulary.height)) @ weights
        )
        cells = pl.DataFrame(
            {"row": scores.tocoo().row, "code": scores.indices, "score": scores.data}
        )
        best = cells.group_by("row").agg(pl.col("code").get(pl.col("score").arg_max()))
        return names.gather(pl.zeros(some.height, pl.Int64, eager=True).scatter(*best))

    guesses = pl.concat(map(classify, unknown.to_frame().iter_slices(TEXTS_AT_ONCE)))
    return categories.fill_null(tasks["text"].replace_strict(unknown, guesses, default=None))


def _sample(tasks: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Every category keeps its share, and a rare one is never lost."""
    share = min(EXAMPLES / max(tasks.height, 1), 1)
    shuffled = tasks[np.random.default_rng(seed).permutation(tasks.height)]
    quota = (pl.len() * share).clip(lower_bound=LEAST_EXAMPLES_PER_CATEGORY)
    return shuffled.filter((pl.int_range(pl.len()) < quota).over("category"))


def _terms(texts: pl.Series) -> pl.DataFrame:
    """Each `row`'s distinct terms. All have the empty one, whose weights are the intercepts."""
    words = pl.DataFrame({"term": (texts.str.to_lowercase() + " ").str.extract_all(WORD)})
    words = words.with_row_index("row").explode("term")
    stems = words.filter(pl.col("term") != "").with_columns(
        pl.col("term").str.head(STEM_LENGTH) + "*"
    )
    return pl.concat([words, stems]).with_columns(pl.col("term").hash()).unique()


def _features(terms: pl.DataFrame, codes: pl.Series) -> pl.DataFrame:
    """The pairs of `term` and category `code` that get a weight, numbered as `feature`."""
    uses = terms.with_columns(code=codes.gather(terms["row"])).group_by("term", "code").len()
    is_own = pl.col("term").ne_missing(pl.col("term").shift(CATEGORIES_PER_TERM))
    own = uses.sort("term", "len", "code", descending=True).filter(is_own).drop("len")
    sizes = codes.rename("code").value_counts().sort("count", "code", descending=True)
    largest = sizes.select("code").head(max(SHARED_PAIRS // len(codes), 1))
    shared = own.select("term").unique().join(largest, how="cross")
    return pl.concat([own, shared]).unique().sort("term", "code").with_row_index("feature")


def _fit(terms: pl.DataFrame, codes: pl.Series, features: pl.DataFrame, seed: int) -> Floats:
    """Each pair of an example and a category that its terms point to is right or wrong."""
    found = terms.join(features, on="term")
    row, feature = (found[name].to_numpy().astype(np.int32) for name in ("row", "feature"))
    pair = (found["row"].cast(pl.Int64) * len(codes) + found["code"]).rank("dense") - 1
    place = pair.to_numpy().astype(np.int32)
    vectors = csr_array((np.bincount(terms["row"])[row] ** -0.5, (place, feature)))
    is_right = np.zeros(vectors.shape[0], bool)
    is_right[place] = (found["code"] == codes.gather(row)).to_numpy()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Rough will do.
        model = LinearSVC(dual=True, tol=0.1, max_iter=PASSES, random_state=seed)
        return np.asarray(model.fit(vectors, is_right).coef_[0])
