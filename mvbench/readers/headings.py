"""The headings and names by which people say what a row, a column or a table holds.

The patterns for headings are matched against `plain(heading)`.
"""

import re

SAMPLE_WORD = re.compile(
    r"(sample|patient|subject|participant|individual|specimen|donor|case|cell|obs|person|animal)"
    r"s?(id|name|no|nr|number|code|barcode)?|barcode|eid|pid|usubjid"
)
ID_WORD = re.compile(r"ids?|identifier|names?|index|rownames?|unnamed|key")
FEATURE_WORD = re.compile(
    r"(feature|gene|probe|probeset|protein|peptide|variable|metabolite|transcript|mirna|marker"
    r"|analyte|otu|asv|taxon|clade)s?((id|name|symbol)s?)?|.+(gene|protein)(id|name|symbol)s?|idref"
    r"|(hugo)?symbol|(entrez|ensembl)(gene)?(id)?|compositeelementref|attribname|trackingid"
)
# Columns that describe features, in a table whose other columns are samples.
ANNOTATION_WORD = re.compile(
    r".*(entrez|ensembl|uniprot|refseq|ncbi|hgnc|pubchem|locusid|locustag|cytoband|chromosome"
    r"|coord|description|biotype|taxonomy|retentiontime|pvalue|qvalue|foldchange).*"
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
# These mean the answer only above a few recurring values.
ANSWER_WORD = re.compile(
    r".*(cluster(ing)?|subtype|subgroup|label|celltype|assignment|membership)s?"
    r"(id|no|nr|number|name|code|assignments?)?"
    r"|(true|sample|patient)?(group|class|classe|condition|phenotype|category|answer|partition"
    r"|annotation|outcome)s?(id|no|nr|number|name|code)?|y|species|pam50.*"
)
LABELS_NAME = re.compile(
    r"((.*[-_ .])?(labels?|classes|truth)|truelabels?|groundtruth|y|gt|gnd|targets?)"
    r"([-_ .](tr|te|train|test|all|true))?",
    re.IGNORECASE,
)
UNNAMED = ("", "#", "Unnamed: 0")  # headings of the row numbers that pandas and R write
ZERO_PADDED = re.compile(r"0\d+")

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
