"""What the names along one side of a table look like: those of samples, or those of features."""

import re
from collections import Counter
from collections.abc import Sequence

from mvbench.readers.headings import has_digit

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
MOST_READ = 200


def like_samples(names: Sequence[str]) -> bool:
    return _mostly(SAMPLE_ID, names)


def like_features(names: Sequence[str]) -> float:
    """How surely, from 0 to 3. G70011 and F01 may well be samples; f1 and f2 hardly are."""
    n_genes = sum(bool(KNOWN_GENE.fullmatch(name.partition("|")[0])) for name in _some(names))
    are_proteins = _mostly(UNIPROT_ID, names) and len({name[:1] for name in _some(names)}) > 1
    if are_proteins or _mostly(FEATURE_ID, names) or (len(names) > 4 and n_genes >= 2):
        return 3
    if not names or not all(map(NUMBERED_FEATURE.fullmatch, _some(names))):
        return 0
    if names[0].islower():
        return 2
    return 1 if re.fullmatch(r"\D+[01]", names[0]) else 0.5


def are_numbered_ids(names: Sequence[str]) -> bool:
    """Whether most have a twin but for its number, as WT1 and WT2 do. day1 is rather a feature."""
    stems = Counter(stem(name) for name in _some(names) if NUMBERED_ID.fullmatch(name))
    return len(names) > 2 and sum(n for n in stems.values() if n > 1) >= 0.7 * len(_some(names))


def are_codes(names: Sequence[str], words: Sequence[str]) -> bool:
    """Whether `names` are codes such as A0FJ, while `words` have no digit."""
    is_coded = _mostly(re.compile(r"(?=.*\d)\S{3,}"), names)
    return is_coded and not any(map(has_digit, _some(words)))


def are_short_ids(names: Sequence[str], words: Sequence[str]) -> bool:
    """Whether `names` are S1, S2 and so on, while `words` have no digit."""
    is_short = len(names) > 2 and _mostly(re.compile(r"S\d+"), names)
    return is_short and bool(words) and not any(map(has_digit, _some(words)))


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
