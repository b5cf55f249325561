"""A category for each task that has text and none, learnt from the tasks that have both."""

import warnings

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
LEAST_EXAMPLES_PER_CATEGORY = 10
MOST_WEIGHTS = 10_000_000
SCORES_AT_ONCE = 4_000_000


def categorise(texts: pl.Series, categories: pl.Series, settings: Settings) -> pl.Series:
    """`categories`, filled in wherever there is text, by a linear SVM on words and their stems."""
    tasks = pl.DataFrame({"text": texts.str.head(CHARACTERS_READ), "category": categories})
    examples = _sample(tasks.drop_nulls(), settings.seed)
    unknown = tasks.filter(pl.col("category").is_null())["text"].drop_nulls().unique()
    if examples.is_empty() or unknown.is_empty():
        return categories
    guesses = _guess(examples, unknown, settings.seed)
    return categories.fill_null(tasks["text"].replace_strict(unknown, guesses, default=None))


def _sample(tasks: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Every category keeps its share, and a rare one is never lost."""
    share = min(EXAMPLES / max(tasks.height, 1), 1)
    shuffled = tasks[np.random.default_rng(seed).permutation(tasks.height)]
    quota = (pl.len() * share).clip(lower_bound=LEAST_EXAMPLES_PER_CATEGORY)
    return shuffled.filter((pl.int_range(pl.len()) < quota).over("category"))


def _guess(examples: pl.DataFrame, texts: pl.Series, seed: int) -> pl.Series:
    names = examples["category"].unique().sort()
    counts = _terms(examples["text"])["term"].value_counts().sort("count", "term", descending=True)
    vocabulary = pl.Enum(counts["term"].head(MOST_WEIGHTS // len(names)))
    if len(names) == 1 or counts.is_empty():
        return examples["category"].mode().sort().gather([0] * len(texts))
    codes = examples["category"].cast(pl.Enum(names)).to_physical().to_numpy()
    with warnings.catch_warnings():
        # Both are about thin data: a rough fit, or many categories with a task or two each.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LinearSVC(dual=True, tol=0.1, max_iter=30, random_state=seed)
        model.fit(_vectors(examples["text"], vocabulary), codes)
    parts = texts.to_frame().iter_slices(SCORES_AT_ONCE // max(len(names), 20))
    guesses = [model.predict(_vectors(part.to_series(), vocabulary)) for part in parts]
    return names.gather(np.concatenate(guesses))


def _terms(texts: pl.Series) -> pl.DataFrame:
    words = pl.DataFrame({"term": texts.str.to_lowercase().str.extract_all(WORD)})
    words = words.with_row_index("row").explode("term").drop_nulls()
    return pl.concat([words, words.with_columns(pl.col("term").str.head(STEM_LENGTH) + "*")])


def _vectors(texts: pl.Series, vocabulary: pl.Enum) -> csr_array:
    """A row of length 1 for each text, over the terms that it has."""
    terms = _terms(texts).with_columns(pl.col("term").cast(vocabulary, strict=False).to_physical())
    row, term = (column.to_numpy().astype(np.int32) for column in terms.drop_nulls()["row", "term"])
    vectors = csr_array((np.ones(len(row)), (row, term)), (len(texts), len(vocabulary.categories)))
    length = np.diff(vectors.indptr)
    vectors.data = np.repeat(np.maximum(length, 1) ** -0.5, length)
    return vectors
