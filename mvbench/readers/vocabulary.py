"""The words and patterns by which the readers recognise what a file, a column or a name stands for.

These functions look at text alone. What follows from a match is decided by the stage that asks.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from mvbench.errors import abbreviate

# Headings. The patterns are matched against `plain(heading)`.

SAMPLE_WORD = re.compile(
    r"(sample|patient|subject|participant|individual|specimen|donor|case|cell|obs|person|animal)"
    r"s?(id|name|no|nr|number|code|barcode)?|barcode|eid|pid|usubjid"
)
ID_WORD = re.compile(r"ids?|identifier|names?|index|row(name|id)s?|unnamed|key")
FEATURE_WORD = re.compile(
    r"(feature|gene|probe|probeset|protein|peptide|variable|metabolite|transcript|mirna|marker"
    r"|analyte|otu|asv|taxon|clade)s?((id|name|symbol)s?)?|.+(gene|protein)(id|name|symbol)s?|idref"
    r"|(hugo)?symbol|(entrez|ensembl)(gene)?(id)?|compositeelementref|attribname|trackingid"
)
# Columns that describe features, in a table whose other columns are samples.
ANNOTATION_WORD = re.compile(
    r".*(entrez|ensembl|uniprot|refseq|ncbi|hgnc|pubchem|locusid|locustag|cytoband|chromosome"
    r"|coord|description|biotype|taxonomy|retentiontime|masstocharge|pvalue|qvalue|foldchange).*"
    r"|(gene|transcript|tx|feature|probe|protein|exon|sequence|effective|eff|chrom|chr|row|peak)?"
    r"(start|end|stop|strand|length|len|width|pos|position|mz|rt|score)"
    r"(position|pos|bp|min|max|med|sec)?"
    r"|chr|chrom|seqnames?|geneid|taxid|gc(content|percent|pct)?|mass|mw|molweight(kda)?|npeaks"
    r"|basemean|aveexpr|log2?fc|lfcse|stat|adjpval|padj|fdr"
    r"|(row|grand)?(totals?|sums?|means?|average|median)|sd"
)
REFERENCE_WORD = re.compile(  # a sample that is named unlike the others
    r"normal|control|ctrl|wt|wildtype|mock|vehicle|untreated|baseline|blank|pool|qc|ref(erence)?"
)
TOTAL_WORD = re.compile(r"(grand)?totals?|sum|mean|average")
REMARK_WORD = re.compile(r"(remark|comment|note|observation)s?|description")
LABEL_HEADING = re.compile(
    r"(true|class)?labels?|class|target|(ground)?truth|subtype|celltype|diagnosis"
)
# These mean classes only above a few recurring values.
CLASS_WORD = re.compile(
    r".*(cluster(ing)?|subtype|subgroup|label|celltype|assignment|membership)s?"
    r"(id|no|nr|number|name|code|assignments?)?"
    r"|(true|sample|patient)?(group|class|classe|condition|phenotype|category|answer|partition"
    r"|annotation|outcome)s?(id|no|nr|number|name|code)?|y|species|pam50.*"
)
LABELS_NAME = re.compile(
    r"((.*[-_ .])?(labels?|classes|truth)|truelabels?|groundtruth|y|gt|gnd|targets?)"
    r"([-_ .]?(tr|te|train(ing)?|test(ing)?|val(id|idation)?|all|true))?",
    re.IGNORECASE,
)
UNNAMED = ("", "#", "Unnamed: 0")  # headings of the row numbers that pandas and R write
ZERO_PADDED = re.compile(r"0\d+")

_DIGIT = re.compile(r"\d")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]")


def plain(heading: str) -> str:
    """In lower case, without spaces and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", heading.lower())


def letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", text.lower())


def names_ids(heading: str) -> bool:
    """Whether a heading is one that stands above names, not above measurements."""
    word = plain(heading.removesuffix(": 0"))
    return any(pattern.fullmatch(word) for pattern in (SAMPLE_WORD, ID_WORD, FEATURE_WORD))


def has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def names_classes(name: str) -> bool:
    return bool(CLASS_WORD.fullmatch(plain(name)) or LABEL_HEADING.fullmatch(plain(name)))


# What describes the samples, and is no measurement. These are matched against a heading's words.

_SURVIVAL_OR_ORDER = re.compile(
    r"survival|surv|os|pfs|dfs|dss|rfs|efs|pfi|dfi|death|followup|follow|futime|injection|order"
)
_DESIGN = re.compile(
    r"batch(es)?|plate|lane|run|chip|slide|flowcell|site|cent(er|re)|hospital|cohort|study"
    r"|operator|instrument|scanner|replicate|donor|date|sex|gender"
)
_GROUPING = re.compile(
    rf"{_DESIGN.pattern}|lab|race|ethnicity|group|arm|treatment"
    r"|condition|diagnosis|disease|stage|grade|status|response|responder|smoker|genotype|tissue"
    r"|gruppe|groupe|grupp?o|geschlecht|sex[eo]|diagnose"
    r"|relapse|recurrence|event|vital|dead|died|alive|deceased|censor(ed)?"
)
_FILLER = re.compile(
    r"id|no|nr|num(ber)?|code|days?|months?|years?|time|to|of|is|last|up|overall|free|progression"
    r"|tumou?r|sample|seq(uencing)?|type|processing|extraction|library"
)
_CLINICAL = re.compile(r"age|birth|therapy|histolog\w+|smoking")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
SHEET_NAME = re.compile(  # against `plain(name)`, as is the next
    r".*(metadata|sample(sheet|info|annot|table|meta)\w*|coldata|covariates?|survival|demographics?)"
    r"|meta|obs|pdata|design|batch(es|info)?"
)
PERHAPS_SHEET_NAME = re.compile(  # measurements may be called so too
    r"(.*clinical|pheno(type)?|sample|patient|subject|outcome)s?(data|info|patients?|samples?|matrix)?"
)
KEY_NAME = re.compile(  # of a table that may describe the features or the files
    r".*(annot(ation)?|info|key|legend|manifest|dictionary|codebook|metadata|mapping)s?"
)


def names_covariate(heading: str, *, few_values: bool) -> bool:
    """Whether all its words say so: OS_days and Batch ID do, but not OS9 and run_length."""
    if not (words := [word for word in _words(heading) if not _FILLER.fullmatch(word)]):
        return False
    groups = [word for word in words if not _SURVIVAL_OR_ORDER.fullmatch(word)]
    return all(map(_GROUPING.fullmatch, groups)) and (few_values or len(groups) < len(words))


def mentions_covariate(heading: str) -> bool:
    """Whether any of its words says so, as in gender_male."""
    patterns = (_SURVIVAL_OR_ORDER, _GROUPING, _CLINICAL)
    words = _words(heading)
    return words == ["time"] or any(p.fullmatch(word) for word in words for p in patterns)


def names_design(name: str) -> bool:
    """Whether it is such as a batch, which nobody means as the classes."""
    return any(map(_DESIGN.fullmatch, _words(name)))


def _words(heading: str) -> list[str]:
    """None for a numbered heading, such as site_12."""
    return [] if _DIGIT.search(heading) else [word.lower() for word in _WORD.findall(heading)]


# Missing values

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "missing"}
    | {"?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "\\n"}
)
# "None" and "-" are real classes (no treatment, negative), though they are never numbers.
UNKNOWN_LABELS = MISSING_WORDS - {"none", "-"}


# The names of files

BINARY_SUFFIXES = {
    *(".mat", ".npz", ".npy", ".h5mu", ".h5ad", ".h5", ".hdf5"),
    *(".zip", ".gz", ".xlsx", ".xlsm", ".parquet", ".pq"),
}
DATA_SUFFIXES = BINARY_SUFFIXES | {".csv", ".tsv", ".tab", ".txt", ".xls", ".mtx"}
SUFFIX = re.compile(r"\.[a-z]\w{0,6}~?|\.[A-Z]{1,4}")  # not the end of TCGA.BRCA.HiSeqV2


def table_name(path: Path) -> str:
    """A file's name without its suffix, if it has one."""
    has_suffix = path.suffix.lower() in DATA_SUFFIXES or SUFFIX.fullmatch(path.suffix)
    return path.stem if has_suffix else path.name


def listed_table_name(listed: str) -> str:
    """The table that a dataset file means by a file's name, which may be that of its gzip file."""
    return table_name(Path(listed.removesuffix(".gz")))


# Training and test parts are put together, as clustering uses every sample.
PARTS = {
    "train": ("train(ing)?", "tr"),
    "validation": ("validation", "val(id)?"),
    "test": ("test(ing)?", "te"),
}


def part_and_whole(name: str) -> tuple[str | None, str]:
    """("train", "rna") for rna_tr, rnaTrain and train-rna."""
    for part, (word, short) in PARTS.items():
        # A short form stands alone, or after the X or Y of Xtr.
        pattern = rf"[-_ .]?({word}|((?<![a-z])|(?<=^[xy])){short}(?![a-z]))"
        whole = re.sub(pattern, "", name, count=1, flags=re.IGNORECASE)
        if whole != name:
            return part, whole.strip("-_ .") or "data"
    return None, name


# The names along one side of a table: those of samples, or those of features

NUMBERED_FEATURE = re.compile(r"(f|x|v|feat|feature|var|col|dim|pc|g|gene)[_ .]?\d+", re.IGNORECASE)
FEATURE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6,}.*|AT\dG\d{5}.*|[NX][MRP]_\d+.*|cg\d{8}|.+_at|ILMN_\d+|rs\d{3,}|HMDB\d+"
    r"|M\d+T\d+|[kd]__.+|(?i:((hsa|mmu)[-.])?(mir|let)[-.].+|chr\w+[:_-]\d+.*"
    r"|(feat|feature|var|dim|pc|gene|otu|asv|probe|peak|protein)[-_ .]?\d+)"
)
UNIPROT_ID = re.compile(r"[OPQ]\d[A-Z\d]{3}\d([-;].+)?")  # with P alone, they may be patients
KNOWN_GENE = re.compile(  # the largest families, and genes that most panels have
    r"(ZNF|ZFP|SLC|KRT|RP[LS]|COL|CYP|TMEM|FAM|CCDC|CXCL|CCL|CDKN?|FOX[A-P]|SOX|MMP|MAPK|ABC[A-G]"
    r"|BRCA|ERBB|PIK|STAT|GATA|AKT|JAK)\d\w*|C\d+orf\d+|A1BG|A2M|ACTB|GAPDH|TP53|EGFR|MYC|[KNH]RAS"
    r"|BRAF|PTEN|ESR1|TNF",
    re.IGNORECASE,
)
SAMPLE_ID = re.compile(
    r"(TCGA|GTEX|TARGET|ACH)[-._].+|(GSM|[SED]R[RSX]|SAMN)\d{5,}.*|[ACGT]{12,}([-._]\w+)?"
    r"|.+\.(bam|sam|cel|fastq|mzml|raw)(\.gz)?"
    r"|(sample|patient|subject|subj|donor|tumou?r|case|control|ctrl|mouse|lib)[-_ .]?\d+\w?",
    re.IGNORECASE,
)
NUMBERED_ID = re.compile(r"(?![a-rt-z][a-z]*\d+$|(?i:day|week|time|dose|item)).*\d.*")
SERIAL_ID = re.compile(r"[A-Za-z]{0,3}[-_ ]?\d{1,6}")  # P001, 17
REPLICATE = re.compile(  # the groups of an experiment, before a number
    rf"(.*[-_ .])?({REFERENCE_WORD.pattern}|ctl|con|ko|kd|mut(ant)?|treat(ed|ment)?|trt|drug|rep"
    r"|replicate|case|healthy|tumou?r|sham|liver|kidney|lung|brain|heart|muscle|spleen|leaf|root)"
    r"[-_ .]?\d+",
    re.IGNORECASE,
)
MOST_READ = 200


def are_sample_ids(names: Sequence[str]) -> bool:
    return _mostly(SAMPLE_ID, names)


def are_feature_ids(names: Sequence[str]) -> bool:
    n_genes = sum(bool(KNOWN_GENE.fullmatch(name.partition("|")[0])) for name in _some(names))
    are_proteins = _mostly(UNIPROT_ID, names) and len({name[:1] for name in _some(names)}) > 1
    return are_proteins or _mostly(FEATURE_ID, names) or (len(names) > 4 and n_genes >= 2)


def are_numbered_features(names: Sequence[str]) -> bool:
    return bool(names) and all(map(NUMBERED_FEATURE.fullmatch, _some(names)))


def are_numbered_ids(names: Sequence[str]) -> bool:
    """Whether most have a twin but for its number, as WT1 and WT2 do. day1 is rather a feature."""
    stems = Counter(stem(name) for name in _some(names) if NUMBERED_ID.fullmatch(name))
    return len(names) > 2 and sum(n for n in stems.values() if n > 1) >= 0.7 * len(_some(names))


def are_serial_ids(names: Sequence[str]) -> bool:
    return _mostly(SERIAL_ID, names)


def are_replicates(names: Sequence[str]) -> bool:
    """Whether they are numbered within the groups of an experiment: wt_1, wt_2, treated_1."""
    n_known = sum(bool(REPLICATE.fullmatch(name)) for name in _some(names))
    return are_numbered_ids(names) and 4 * n_known >= len(_some(names))


def are_codes(names: Sequence[str], words: Sequence[str]) -> bool:
    """Whether `names` are codes such as A0FJ, while `words` have no digit."""
    is_coded = _mostly(re.compile(r"(?=.*\d)\S{3,}"), names)
    return is_coded and not any(map(has_digit, _some(words)))


def are_short_ids(names: Sequence[str]) -> bool:
    """Whether they are S1, S2 and so on."""
    return len(names) > 2 and _mostly(re.compile(r"S[-_]?\d+"), names)


def are_symbols(names: Sequence[str]) -> bool:
    """Whether they vary as gene symbols do: TP53, MYC, Cdkn2a."""
    some = _some(names)
    return (
        _mostly(re.compile(r"[A-Z][A-Za-z0-9-]+(\|\d+)?"), names)
        and sum(map(has_digit, some)) >= len(some) / 4
        and len(set(map(len, some))) > 1
        and len(set(map(stem, some))) > max(len(some) / 3, 2)
    )


def stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def counts_from(start: int, names: Sequence[str]) -> bool:
    return all(name == str(number) for number, name in enumerate(names, start))


def _mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    """Some columns may describe the features instead."""
    some = _some(names)
    return bool(some) and sum(bool(pattern.fullmatch(name)) for name in some) > len(some) / 2


def _some(names: Sequence[str]) -> Sequence[str]:
    return names[:: len(names) // MOST_READ + 1]


# Spellings of one name

_PUNCTUATION = re.compile(r"[^\w\0]|_")
_ASCII_PUNCTUATION = {code: "." for code in range(1, 128) if not chr(code).isalnum()}
R_PREFIX = re.compile(r"\0X(?=\d)")  # R puts an X before a name that begins with a digit
_LEADING_ZEROS = re.compile(r"0(?<!\d0)0*(?=\d)")
_BEFORE_A_NUMBER = re.compile(r"\.(?<=[^\W\d]\.)(?=\d)")  # as in P.7, which P7 lacks
_INVISIBLE = re.compile("[\N{ZERO WIDTH SPACE}-\N{RIGHT-TO-LEFT MARK}\N{SOFT HYPHEN}\ufeff]")


def dotted_ids(ids: Sequence[str]) -> list[str]:
    """As they are once R has made names of them, less its prefix."""
    return _dotted("\0".join(["", *ids])).split("\0")[1:]


def loose_ids(ids: Sequence[str]) -> list[str]:
    """Without the differences of case, punctuation and leading zeros."""
    text = "\0".join(["", *ids, ""]).replace(".0\0", "\0")
    text = _BEFORE_A_NUMBER.sub("", _dotted(text).casefold())
    return _LEADING_ZEROS.sub("", text).split("\0")[1:-1]


def _dotted(text: str) -> str:
    text = text.translate(_ASCII_PUNCTUATION) if text.isascii() else _PUNCTUATION.sub(".", text)
    return R_PREFIX.sub("\0", text)


def visible(word: str) -> str:
    """In ordinary letters and single spaces."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", word)).split())


def alike(names: Iterable[str], keys: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for name, key in zip(names, keys, strict=True):
        groups.setdefault(key, []).append(name)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def examples(groups: Iterable[Sequence[str]], quote: str = "") -> str:
    return abbreviate((" and ".join(quote + n + quote for n in names[:3]) for names in groups), 3)


# The order of names with numbers in them


def natural_order(name: str) -> list[Any]:
    """A sort key that puts X2 before X10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [
        [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)],
        name,
    ]


def naturally_sorted(names: Collection[str]) -> list[str]:
    """In `natural_order`; quickly for the usual ids, which are one prefix and a number."""
    first = next(iter(names), "")
    prefix = first.rstrip("0123456789")
    text = "\0".join([*names, ""])
    for number in ("(?:0|[1-9][0-9]*)", f"[0-9]{{{len(first) - len(prefix)}}}"):
        if re.fullmatch(f"(?:{re.escape(prefix)}{number}\0)*+", text):
            return sorted(sorted(names), key=len)
    return sorted(names, key=natural_order)
