"""A category for each task that has text and none, learnt from the tasks that have both."""

import warnings
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from crowdmatch.settings import Settings

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+"
CHARACTERS_READ = 400
STEM_LENGTH = 4
EXAMPLES = 40_000
LEAST_EXAMPLES_PER_CATEGORY = 20
MOST_TERMS = 100_000
TEXTS_AT_ONCE = 50_000
# An SVM is the more accurate, but takes a pass over the examples for each category.
MOST_CATEGORIES_FOR_SVM = 100
VOTES_PER_TERM = 4

Classifier = Callable[[pl.Series], pl.Series]


def categorise(texts: pl.Series, categories: pl.Series, settings: Settings) -> pl.Series:
    """`categories`, filled in wherever there is text, from its words and their stems."""
    tasks = pl.DataFrame({"text": texts.str.head(CHARACTERS_READ), "category": categories})
    examples = _sample(tasks.drop_nulls(), settings.seed)
    unknown = tasks.filter(pl.col("category").is_null()).select("text").drop_nulls().unique()
    if examples.is_empty() or unknown.is_empty():
        return categories
    terms = _terms(examples["text"])
    if 1 < examples["category"].n_unique() <= MOST_CATEGORIES_FOR_SVM and terms.height:
        classify = _svm(examples, terms, settings.seed)
    else:
        classify = _votes(examples, terms)
    guesses = pl.concat(classify(part["text"]) for part in unknown.iter_slices(TEXTS_AT_ONCE))
    return categories.fill_null(
        tasks["text"].replace_strict(unknown["text"], guesses, default=None)
    )


def _sample(tasks: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Every category keeps its share, and a rare one is never lost."""
    share = min(EXAMPLES / max(tasks.height, 1), 1)
    shuffled = tasks[np.random.default_rng(seed).permutation(tasks.height)]
    quota = (pl.len() * share).clip(lower_bound=LEAST_EXAMPLES_PER_CATEGORY)
    return shuffled.filter((pl.int_range(pl.len()) < quota).over("category"))


def _terms(texts: pl.Series) -> pl.DataFrame:
    words = pl.DataFrame({"term": texts.str.to_lowercase().str.extract_all(WORD)})
    words = words.with_row_index("row").explode("term").drop_nulls()
    return pl.concat([words, words.with_columns(pl.col("term").str.head(STEM_LENGTH) + "*")])


def _svm(examples: pl.DataFrame, terms: pl.DataFrame, seed: int) -> Classifier:
    names = examples["category"].unique().sort()
    commonest = terms["term"].value_counts().sort("count", "term", descending=True)
    vocabulary = pl.Enum(commonest["term"].head(MOST_TERMS))
    codes = examples["category"].cast(pl.Enum(names)).to_physical().to_numpy()
    with warnings.catch_warnings():
        # Both are about thin data: a rough fit, or many categories with a task or two each.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LinearSVC(dual=True, tol=0.1, max_iter=30, random_state=seed)
        model.fit(_vectors(examples["text"], vocabulary), codes)
    return lambda texts: names.gather(model.predict(_vectors(texts, vocabulary)))


def _vectors(texts: pl.Series, vocabulary: pl.Enum) -> csr_array:
    """A row of length 1 for each text, over the terms that it has."""
    terms = _terms(texts).with_columns(pl.col("term").cast(vocabulary, strict=False).to_physical())
    row, term = (column.to_numpy().astype(np.int32) for column in terms.drop_nulls()["row", "term"])
    vectors = csr_array((np.ones(len(row)), (row, term)), (len(texts), len(vocabulary.categories)))
    length = np.diff(vectors.indptr)
    vectors.data = np.repeat(np.maximum(length, 1) ** -0.5, length)
    return vectors


def _votes(examples: pl.DataFrame, terms: pl.DataFrame) -> Classifier:
    """Each term votes for a category with the square of the share of its uses that are there."""
    uses = terms.with_columns(examples["category"].gather(terms["row"])).unique()
    share = pl.col("len") / (pl.col("len").sum().over("term") + 1)
    votes = (
        uses.group_by("term", "category")
        .len()
        # Whole numbers add up alike in any order.
        .select("term", "category", vote=(1e6 * share**2).cast(pl.Int64))
        .sort("vote", "category", descending=True)
        .filter(pl.int_range(pl.len()).over("term") < VOTES_PER_TERM)
    )
    commonest = examples["category"].mode().sort()[0]

    def classify(texts: pl.Series) -> pl.Series:
        ballots = _terms(texts).unique().join(votes, on="term")
        totals = ballots.group_by("row", "category").agg(pl.col("vote").sum())
        leaders = totals.filter(pl.col("vote") == pl.col("vote").max().over("row"))
        winners = leaders.group_by("row").agg(pl.col("category").min())
        guesses = pl.Series([commonest]).new_from_index(0, len(texts))
        return guesses.scatter(winners["row"], winners["category"])

    return classify
