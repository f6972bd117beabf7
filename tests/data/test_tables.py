"""Labels from tables, and the exports that hold them."""

import base64
import json
import shutil
import unicodedata

import pyarrow
import pyarrow.parquet
import pytest

from neverreal.errors import NeverrealError
from neverreal_training.data.load import load_dataset, read_labelled
from neverreal_training.data.options import DataOptions
from neverreal_training.data.readers import named_files
from tests.data.helpers import counts, parted, places, said, texture, textures, write
from tests.serving.pictures import saved

CLASSES = ("año", "pêche")
ROWS = [(f"{n:03}.png", CLASSES[n % 2], "test" if n >= 10 else "train") for n in range(14)]
PICTURES = [saved(texture(n), "PNG") for n in range(len(ROWS))]


def lines(header="image,label,split", row="images/{0},{1},{2}", rows=ROWS):
    return "".join(f"{line}\n" for line in (header, *(row.format(*cells) for cells in rows)))


CLEAN = lines()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    names = [f"{split}/{label}/{name}" for name, label, split in ROWS]
    return load_dataset(textures(tmp_path_factory.mktemp("folders"), names)).fingerprint


@pytest.fixture
def root(tmp_path):
    return textures(tmp_path / "data [1]", [f"images/{name}" for name, _, _ in ROWS])


def loaded(root, content, name="labels.csv", **options):
    return load_dataset(write(root, {name: content}) / name, options=DataOptions(**options))


SAVED = {
    "clean": CLEAN,
    "excel utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel western": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "one column a class": lines(
        "image,año,pêche,split,remarks",
        "images/{0},{1:.1f},{2:.2E},{3},see {0}",
        [(name, label == "año", label != "año", split) for name, label, split in ROWS],
    ),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Labels\n\nExported:,today\n" + CLEAN + ",,\n ,,\n",
    "spaces and case": lines(" File Name , Class ,SET,", " images/{0}, {1} , {2},"),
    "quotes": lines('"path","label","split"', '"images/{0}","{1}","{2}"'),
    "decimal commas": lines("image;label;split;g;h", "images/{0};{1};{2};1,5;2,5"),
    "index column": lines(",filepath,labels,data set", "7,./images/{0},{1},{2}ing"),
    "joined": lines(rows=ROWS[:5]) + lines(rows=ROWS[5:]),
    "backslashes": lines(row="Images\\{0},{1},{2}"),
    "another machine": lines(row="C:\\Users\\me\\images\\{0},{1},{2}"),
    "bare names": lines(row="{0},{1},{2}"),
    "ids": lines("id,breed,split", "{0},{1},{2}", [(n, *row[1:]) for n, row in enumerate(ROWS)]),
    "unusual names": lines("foto,Sorte,split"),
    "number and name": lines(
        "image,label,class_name,split",
        "images/{0},{1},{2},{3}",
        [(name, CLASSES.index(label), label, split) for name, label, split in ROWS],
    ),
    "flag": lines("fname,label,is_test", rows=[(*row[:2], row[2] == "test") for row in ROWS]),
    "embedded": lines(
        row='"data:image/png;base64,{0}",{1},{2}',
        rows=[
            (base64.b64encode(png).decode(), *row[1:])
            for png, row in zip(PICTURES, ROWS, strict=True)
        ],
    ),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_table_gives_what_folders_give_however_it_was_saved(kind, root, expected):
    dataset = loaded(root, SAVED[kind])
    assert (dataset.fingerprint, dataset.warnings, dataset.name) == (expected, (), root.name)


def records(rows, image=lambda name: name):
    found = (
        {"file_name": image(name), "label": label, "split": split} for name, label, split in rows
    )
    return "".join(json.dumps(record) + "\n" for record in found)


def parquet(columns, features=None):
    described = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=described), sink)
    return sink.getvalue().to_pybytes()


def test_other_formats_and_absolute_paths(root, expected, tmp_path):
    names, labels, splits = zip(*ROWS, strict=True)
    tables = {
        "a.TSV": CLEAN.replace(",", "\t"),
        "a.jsonl": records(ROWS, lambda name: f"images/{name}").replace("\n", "\r"),
        "a.parquet": parquet({"path": names, "label": [[x] for x in labels], "split": splits}),
        "b.parquet": parquet({"png": PICTURES, "label": labels, "split": splits}),
        "../elsewhere/a.csv": lines(row=f"{root}/images/{{0}},{{1}},{{2}}"),
    }
    for name, content in tables.items():
        assert loaded(root, content, name).fingerprint == expected
    files = named_files(tmp_path / "elsewhere/a.csv", DataOptions())
    assert files == sorted((root / "images").iterdir())


def by_split(table):
    """Each split's folder, with its pictures and the files that `table` makes of its rows."""
    files = {f"{row[2]}/{row[0]}": png for row, png in zip(ROWS, PICTURES, strict=True)}
    for split in ("train", "test"):
        name, content = table([row for row in ROWS if row[2] == split])
        files[f"{split}/{name}"] = content
    return files


def shard(numbers):
    columns = {
        "image_file_path": [f"/home/someone/{ROWS[n][0]}" for n in numbers],
        "image": [{"bytes": PICTURES[n], "path": ROWS[n][0]} for n in numbers],
        "labels": [1 - n % 2 for n in numbers],
    }
    return parquet(columns, {"labels": {"names": CLASSES[::-1], "_type": "ClassLabel"}})


def one_hot(rows):
    flags = [(name, int(label == "año"), int(label != "año")) for name, label, _ in rows]
    return "_classes.csv", lines("filename, año, pêche, Unlabeled", "{0}, {1}, {2}, 0", flags)


EXPORTS = {
    "image folder": by_split(
        lambda rows: ("metadata.csv", lines("file_name,label", "{0},{1}", rows))
    ),
    "image folder, json": by_split(lambda rows: ("metadata.jsonl", records(rows))),
    "roboflow": by_split(one_hot),
    "parquet": {
        "README.md": "A data set",
        "data/train-00000-of-00002.parquet": shard(range(4)),
        "data/train-00001-of-00002.parquet": shard(range(4, 10)),
        "data/test-00000-of-00001.parquet": shard(range(10, 14)),
    },
    "converted": {
        "default/train/0000.parquet": shard(range(10)),
        "default/test/0000.parquet": shard(range(10, 14)),
    },
    "competition": {
        **{f"{s}_images/{name}": png for (name, _, s), png in zip(ROWS, PICTURES, strict=True)},
        "train.csv": lines("image_id,label", "{0},{1}", ROWS[:10]),
        "test.csv": lines("image_id,label", "{0},{1}", ROWS[10:]),
        "sample_submission.csv": lines("image_id,label", "{0},0", ROWS[10:]),
    },
    "classes with captions": {
        **{f"{s}/{c}/{name}": png for (name, c, s), png in zip(ROWS, PICTURES, strict=True)},
        "metadata.csv": lines("file_name,text", "{2}/{1}/{0},A photograph"),
    },
    "classes, numbered too": {
        **{f"{s}/{c}/{name}": png for (name, c, s), png in zip(ROWS, PICTURES, strict=True)},
        "metadata.csv": lines(
            "file_name,label", "{2}/{1}/{0},{3}", [(*row, len(row[1])) for row in ROWS]
        ),
    },
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_exports_load_as_they_are_and_zipped(kind, expected, tmp_path):
    folder = write(tmp_path / "export", EXPORTS[kind])
    shutil.make_archive(tmp_path / "export", "zip", tmp_path, "export")
    for path in (folder, tmp_path / "export.zip"):
        dataset = load_dataset(path)
        assert (dataset.fingerprint, dataset.warnings) == (expected, ())


def test_stylegan_shards_take_their_labels(tmp_path):
    labels = [[f"0000{n // 7}/img0000{n // 7}00{n % 7}.png", n % 2] for n in range(14)]
    textures(tmp_path, [name for name, _ in labels])
    write(tmp_path, {"dataset.json": json.dumps({"labels": labels})})
    for path in (tmp_path, tmp_path / "dataset.json"):
        found = places(load_dataset(path))
        assert {name: int(image.label) for name, image in found.items()} == dict(labels)
    with pytest.raises(NeverrealError, match="classes or shards"):
        load_dataset(write(tmp_path, {"dataset.json": '{"labels": null}'}))
    with pytest.raises(NeverrealError, match="line 1 is not JSON"):
        load_dataset(write(tmp_path, {"dataset.json": '{"labels": [["a.png", 0],'}))


def test_rows_that_cannot_be_used_are_counted_and_listed(root):
    write(
        root,
        {f"images/x{n}.png": texture(50 + n) for n in range(4)} | {"other/gone.png": texture(60)},
    )
    more = [
        "images/gone.png,año,train",
        "gone.png,año,train",
        "images/x0.png,,train",
        "images/x1.png,#N/A,train",
        "images/x2.png,año,later",
        ",año,train",
        "images/000.png,año,train",
    ]
    dataset = loaded(root, CLEAN + "\n".join(more))
    assert counts(dataset.train) == [5, 5]
    assert dataset.warnings == (
        "Left out 2 rows whose file is missing: images/gone.png, gone.png.",
        "Left out 2 rows with an empty label: images/x0.png, images/x1.png.",
        "Left out 1 row whose split is not train, val or test: images/x2.png.",
        "Left out 1 row with no image: row 20 (año).",
        "Left out 1 row that another repeats: images/000.png.",
    )
    assert len(read_labelled(root / "labels.csv", 32).unreadable) == 2
    assert "2 files that no table lists" in said(load_dataset(root))


def test_groups_and_named_columns(root):
    rows = [(name, f"{n % 2}.0", n // 2) for n, (name, _, _) in enumerate(ROWS)]
    usual = loaded(root, lines("image,label,Patient ID", rows=rows))
    named = loaded(
        root,
        lines("a,b,c,label", "images/{0},{1},{2},x", rows),
        image_column="a",
        label_column="B",
        group_column="c",
    )
    assert usual.fingerprint == named.fingerprint and usual.classes == ("0", "1")
    assert not parted(usual, lambda path: int(path[-7:-4]) // 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("image,label\n", "no rows"),
        (CLEAN.partition("\n")[2], "no header"),
        (lines("image,a,b"), "among image, a, b: name it with --label-column"),
        (lines("image,label,class"), r"may be the label \(label, class\)"),
        (lines("image,label,label"), "may be the label"),
        (lines(row="images/{0},{1},fold 1"), "fold 1 in its column split"),
        (lines(row="https://example.org/{0},{1},{2}"), "names no file that is there"),
        (CLEAN + "images/000.png,a, b,train\n", "line 16 has more cells"),
        (CLEAN.replace("año", '"año', 1), "stray quote"),
        *(
            (CLEAN.replace("año", label).replace("ê", "e").encode(page), "save it as UTF-8")
            for label, page in [
                *(("яблоко", "cp1251"), ("кот", "cp1251"), ("jabłko", "cp1250")),
                *(("良品", "cp932"), ("狗", "gbk"), ("정상", "cp949")),
            ]
        ),
    ],
)
def test_an_unusable_table_names_the_cause(content, cause, root):
    with pytest.raises(NeverrealError, match=cause):
        loaded(root, content)


@pytest.mark.parametrize("label", ["größe", "maçã", "été", "5 °C", "œuf à la coque"])
def test_western_labels_are_not_taken_for_another_code_page(label, root):
    assert label in loaded(root, CLEAN.replace("año", label).encode("cp1252")).classes


def test_a_name_that_fits_two_files_is_refused_until_one_is_excluded(root, expected):
    shutil.copytree(root / "images", root / "small")
    with pytest.raises(NeverrealError, match=r"any of images/000.png, small/000.png"):
        loaded(root, SAVED["bare names"])
    assert loaded(root, SAVED["bare names"], exclude="small").fingerprint == expected


def test_a_table_that_disagrees_with_the_folders_is_named(tmp_path):
    textures(tmp_path, [f"day {n // 7}/{row[0]}" for n, row in enumerate(ROWS)])
    write(tmp_path, {"labels.csv": SAVED["bare names"]})
    with pytest.raises(NeverrealError, match=r"whether the folders or labels\.csv"):
        load_dataset(tmp_path)
    finer = [(row[0], n // 4, row[2]) for n, row in enumerate(ROWS)]
    write(tmp_path, {"labels.csv": lines(row="{0},{1},{2}", rows=finer)})
    assert "a table gives other labels: labels.csv" in said(load_dataset(tmp_path))


def test_an_archives_table_reads_nothing_outside_it(root, tmp_path):
    write(tmp_path, {"packed/labels.csv": lines(row=f"{root}/images/{{0}},{{1}},{{2}}")})
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "packed")
    with pytest.raises(NeverrealError, match="names no file that is there"):
        load_dataset(tmp_path / "packed.zip")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("foto,Sorte", "images/{0},{1}"),
        (",image,status", "7,{0},{1}"),
        (",id,status", "7,{0:.3},{1}"),
    ],
)
def test_a_label_that_sounds_like_a_heading_is_a_label(header, row, root):
    rows = [(name, ("good", "defect")[n % 2]) for n, (name, _, _) in enumerate(ROWS)]
    dataset = loaded(root, lines(header, row, rows))
    assert (dataset.classes, len(places(dataset))) == (("defect", "good"), 14)


def test_a_test_table_by_itself_finds_the_test_files(tmp_path):
    textures(tmp_path, [f"{split}/{row[0]}" for split in ("train", "test") for row in ROWS])
    dataset = loaded(tmp_path, lines("image,label", "{0},{1}"), "test.csv")
    assert {path.split("/")[0] for path in places(dataset)} == {"test"} and dataset.made_split


PATIENTS = [(f"{'ab'[n % 2]}/{n}.png", "ab"[n % 2], f"p{n % 8}") for n in range(24)]


@pytest.mark.parametrize(
    ("name", "header", "row", "column"),
    [
        ("labels.csv", "image,label,patient_id", "{0},{1},{2}", None),
        ("labels.csv", "image,label,group,slide_id", "{0},{1},arm {1},{2}", None),
        ("metadata.csv", "file_name,label,patient", "{0},{1},{2}", None),
        ("metadata.csv", "file_name,patient", "{0},{2}", None),
        ("plants.csv", "file,plant,height", "{0},{2},7", "plant"),
    ],
)
def test_a_table_beside_class_folders_gives_their_groups(name, header, row, column, tmp_path):
    textures(tmp_path, [path for path, _, _ in PATIENTS])
    write(tmp_path, {name: lines(header, row, PATIENTS)})
    dataset = load_dataset(tmp_path, options=DataOptions(group_column=column))
    assert sorted(image[:2] + image[3:4] for image in places(dataset).values()) == sorted(PATIENTS)
    assert not parted(dataset, lambda path: int(path[2:-4]) % 8) and dataset.warnings == ()
    with pytest.raises(NeverrealError, match="has no column pot"):
        load_dataset(tmp_path, options=DataOptions(group_column="pot"))


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("metadata.csv", "id,species\na,Apium\nb,Beta\n", "no file of a table is there"),
        ("kinds.csv", "image,defect\na/0.png,dent\na/2.png,crack\n", "other labels: kinds.csv"),
        ("list.csv", "image,label,split\na/0.png,a,test\nb/1.png,b,train\n", "other splits"),
    ],
)
def test_class_folders_stand_beside_a_table_of_something_else(name, content, warning, tmp_path):
    textures(tmp_path, [path for path, _, _ in PATIENTS])
    dataset = load_dataset(write(tmp_path, {name: content}))
    assert (dataset.classes, len(places(dataset))) == (("a", "b"), 24)
    assert warning in said(dataset)


def test_a_treatment_group_does_not_replace_the_patients_folders(tmp_path):
    rows = [(path.replace("/", f"/{patient}/"), label) for path, label, patient in PATIENTS]
    textures(tmp_path, [path for path, _ in rows])
    write(tmp_path, {"list.csv": lines("image,label,group", "{0},{1},arm {1}", rows)})
    assert all(
        path.split("/")[1] == it.group for path, it in places(load_dataset(tmp_path)).items()
    )


def test_a_table_labels_a_store_of_images_beside_another_folder(root, expected):
    write(root, {"labels.csv": CLEAN, "figures/plot.png": texture(70)})
    assert load_dataset(root).fingerprint == expected


def test_scoring_needs_no_training_split(tmp_path):
    rows = [(f"{split}/{c}/0.png", c) for split in ("train", "val", "test") for c in "ab"]
    textures(tmp_path, [name for name, _ in rows])
    write(tmp_path, {"list.csv": lines("image,label", "{0},{1}", rows)})
    for path, more in ((tmp_path, ["list.csv"]), (tmp_path / "list.csv", [])):
        options = DataOptions(exclude=("train/*", *more))
        found = read_labelled(path, 32, options=options, classes=("a", "b"))
        assert sorted(found.splits) == ["test", "test", "val", "val"]


def test_a_table_of_no_name_of_its_own_takes_its_folders(root):
    assert loaded(root, CLEAN).name == "data [1]"
    assert loaded(root, CLEAN, "leaves.csv").name == "leaves"
