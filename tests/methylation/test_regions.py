import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import close

import eaastats as ea
from eaastats.io import bedmethyl
from eaastats.methylation import nearest, region_methylation


def line(start, modified, reads, code="m", strand="+", chrom="chr1", gap="\t"):
    first = [chrom, start, start + 1, code, reads, strand, start, start + 1, "255,0,0", reads]
    return (
        "\t".join(map(str, first)) + gap + gap.join(map(str, [0.0, modified, reads - modified, 0, 0, 0, 0, 0])) + "\n"
    )


def write(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("gap", ["\t", " "])
@pytest.mark.parametrize("header", ["", "chrom\tchromStart\n", "#chrom\tchromStart\n"])
def test_two_modifications_share_their_reads(tmp_path, gap, header):
    path = write(
        tmp_path / "a.bed.gz",
        header + line(9, 2, 10, "h", gap=gap) + line(9, 6, 10, gap=gap) + line(9, 1, 10, "a", gap=gap),
    )
    for modifications, expected in (("5mC", 0.6), ("5mC+5hmC", 0.8)):
        table = ea.read_bedmethyl(path, modifications=modifications)
        close(table[["start", "coverage", "fraction"]], [[9, 10, expected]])
        assert table.attrs["modifications"] == modifications


def test_strands_haplotypes_and_bismark_agree(tmp_path):
    haplotypes = [
        write(tmp_path / "1.bed", line(9, 1, 4) + line(10, 2, 2, strand="-")),
        write(tmp_path / "2.bed", line(9, 1, 2, "m,CG,0", ".")),
    ]
    report = write(
        tmp_path / "r.txt", "chr1\t10\t+\t3\t1\tCG\tCGA\nchr1\t11\t-\t1\t3\tCG\tCGT\nchr1\t20\t+\t1\t3\tCHH\tCAT\n"
    )
    for source in (haplotypes, report, write(tmp_path / "c.cov", "chr1\t10\t11\t50\t4\t4\n")):
        assert ea.read_bedmethyl(source).to_numpy().tolist() == [["chr1", 9, 4, 8, 0.5]]


@pytest.mark.parametrize("weighted", [True, False])
def test_regions_equal_a_plain_calculation(tmp_path, monkeypatch, weighted):
    monkeypatch.setattr(bedmethyl, "BYTES_PER_CHUNK", 700)
    rng = np.random.default_rng(0)
    calls = pd.MultiIndex.from_product(
        [list("abcde"), ["chr1", "chr2"], range(0, 400, 4), ["+", "-"]], names=["sample", "chrom", "at", "strand"]
    ).to_frame(index=False)
    calls = calls.assign(reads=rng.poisson(4, len(calls))).query(
        "reads > 0 and not (sample == 'e' and chrom == 'chr2')"
    )
    calls["modified"] = rng.binomial(calls.reads, 0.4)
    files = [
        write(
            tmp_path / f"{name}.bed",
            "".join(
                line(c.at + (c.strand == "-"), c.modified, c.reads, "m", c.strand, c.chrom) for c in own.itertuples()
            ),
        )
        for name, own in calls.groupby("sample")
    ]
    regions = pd.DataFrame(
        [("chr1", 0, 200), ("chr1", 100, 160), ("chr2", 4, 300), ("chr1", 380, 396), ("chr3", 0, 9)],
        columns=["chrom", "start", "end"],
    )
    with pytest.warns(ea.DataWarning, match="2 of 5 regions"):
        found = region_methylation(files, regions, min_share=0.8, weighted=weighted)
    sites = calls.groupby(["sample", "chrom", "at"], as_index=False)[["modified", "reads"]].sum()
    sites = sites[(sites.reads >= 5).groupby([sites.chrom, sites["at"]]).transform("sum") >= 4].assign(
        fraction=lambda s: s.modified / s.reads
    )
    for chrom, start, end in regions.to_numpy()[:3]:
        inside = sites[(sites.chrom == chrom) & sites["at"].between(start, end - 1)].groupby("sample")
        expected = inside.modified.sum() / inside.reads.sum() if weighted else inside.fraction.mean()
        close(found[f"{chrom}:{start}-{end}"], expected.reindex(found.index))
    assert np.isnan(found.iloc[4, 2])


def test_windows_follow_the_strand_and_names_are_kept(tmp_path):
    bed = write(tmp_path / "r.bed", "track name=x\nchr1\t5000\t5060\tA\t0\t+\nchr1\t5000\t5060\tB\t0\t-\n")
    assert ea.read_regions(bed, window=2000).start.to_dict() == {"A": 4000, "B": 4059}
    found = nearest(
        pd.DataFrame({"chrom": ["chr1", "chr9"], "start": [6000, 1]}, ["cg1", "cg2"]), ea.read_regions(bed, window=1)
    )
    assert found.loc["cg1"].tolist() == ["B", 941]
    assert found.loc["cg2"].isna().all()


def test_the_command_and_its_faults(cli):
    text = "".join(line(start, 3, 6) for start in range(0, 40, 2))
    for name, content in {
        "a.bed": text,
        "b.bed": text.replace("\t3\t3", "\t6\t0"),
        "cut.bed": text[:-9],
        "r.bed": "chr1 0 50\n",
        "bare.bed": "1 0 50\n",
    }.items():
        write(Path(name), content)
    Path("cut.bed.gz").write_bytes(gzip.compress(text.encode())[:-10])
    assert cli("regions", "a.bed", "both=a.bed", "both=b.bed", "--regions", "r.bed")[0] == 0
    assert ea.read_methylation("regions.csv")["chr1:0-50"].to_dict() == {"a": 0.5, "both": 0.75}
    assert "'chr' prefix" in cli("regions", "a.bed", "--regions", "bare.bed")[2]
    for name in ("cut.bed", "cut.bed.gz"):
        assert "truncated" in cli("regions", name, "--regions", "r.bed")[2]


def test_positions_as_r_and_pandas_write_them(tmp_path):
    (bed := tmp_path / "r.bed").write_text("chr1\t1e+05\t1.5e+07\nchr2\t20.0\t30.0\n")
    assert ea.read_regions(bed).index.tolist() == ["chr1:100000-15000000", "chr2:20-30"]
    bed.write_text("chr1\t1.23E+08\t1.24E+08\nchr2\t20\t30\n")
    with pytest.raises(ea.InputError, match="Line 1"):
        ea.read_regions(bed)


def test_nearest_equals_a_search_of_every_target():
    rng = np.random.default_rng(0)
    sites, targets = (
        pd.DataFrame({"chrom": rng.choice(chroms, count), "start": rng.permutation(10**6)[:count]}).rename(index=str)
        for chroms, count in ((["chr1", "chr2", "chr3", "chrY"], 200), (["chr3", "chr1", "chr4"], 40))
    )
    found = nearest(sites, targets)
    for name, site in sites.iterrows():
        distances = (targets.start[targets.chrom == site.chrom] - site.start).abs()
        if len(distances):
            assert found.loc[name].tolist() == [distances.idxmin(), distances.min()]
        else:
            assert found.loc[name].isna().all()


def test_spaces_at_the_ends_of_lines_are_passed_over(tmp_path):
    (tmp_path / "a.cov").write_text("chr1\t11\t11\t30\t3\t7  \n   \nchr1\t21\t21\t50\t5\t5 \n")
    close(ea.read_bedmethyl(tmp_path / "a.cov").fraction, [0.3, 0.5])
