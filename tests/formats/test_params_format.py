"""Every form of .params file, built byte by byte, and the errors for damaged ones."""

import contextlib
import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import symbols as mx
from symbols.core.dims import DTYPES
from symbols.core.errors import Error, FileError, UnsupportedError
from symbols.formats.params import read_params, write_params

MATRIX = np.array([[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0]], np.float32)
CPU_FLOAT32 = struct.pack("<iii", 1, 0, 0)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def shape(*dims):
    return struct.pack(f"<i{len(dims)}q", len(dims), *dims)


def listed(*records, names=(b"w",)):
    counted = b"".join(struct.pack("<Q", len(name)) + name for name in names)
    return struct.pack("<QQQ", 0x112, 0, len(records)) + b"".join(records) + struct.pack("<Q", len(names)) + counted


def sparse(storage, values, *indices, dense=MATRIX.shape, stored=None):
    values, indices = np.array(values, np.float32), [np.array(each, np.int64) for each in indices]
    head = struct.pack("<Ii", 0xF993FAC9, storage) + shape(*(stored or values.shape)) + shape(*dense) + CPU_FLOAT32
    kinds = b"".join(struct.pack("<i", 6) + shape(len(each)) for each in indices)
    return head + kinds + b"".join(each.tobytes() for each in (values, *indices))


def npz(save=np.savez, *unnamed, **named):
    save(file := io.BytesIO(), *unnamed, **named)
    return file.getvalue()


CSR_PARTS = {"format": b"csr", "shape": [4, 3], "data": np.float32([1, 2, 3]), "indices": [0, 2, 1]}
FORMS = {
    "no magic": listed(struct.pack("<III", 2, 4, 3) + CPU_FLOAT32 + MATRIX.tobytes()),
    "version 1": listed(struct.pack("<I", 0xF993FAC8) + shape(4, 3) + CPU_FLOAT32 + MATRIX.tobytes()),
    "version 2": listed(struct.pack("<Ii", 0xF993FAC9, 0) + shape(4, 3) + CPU_FLOAT32 + MATRIX.tobytes()),
    "version 3": listed(struct.pack("<Ii", 0xF993FACA, 0) + shape(4, 3) + CPU_FLOAT32 + MATRIX.tobytes()),
    "row sparse": listed(sparse(1, MATRIX[[1, 3]], [1, 3])),
    "row sparse, saved before it was computed": listed(sparse(1, MATRIX[[1, 3]], [1, 3], stored=(0, 3))),
    "csr": listed(sparse(2, [1, 2, 3], [0, 0, 2, 2, 3], [0, 2, 1])),
    "npz": npz(w=MATRIX),
    "npz, compressed": npz(np.savez_compressed, w=MATRIX),
    "npz, column-major and big-endian": npz(w=np.asfortranarray(MATRIX.astype(">f4"))),
    "npz, csr": npz(**{f"w/{part}": x for part, x in (CSR_PARTS | {"indptr": [0, 0, 2, 2, 3]}).items()}),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("params") / "model.params"

    def call(content):
        path.unlink(missing_ok=True)  # much faster than truncating, on ext4
        path.write_bytes(content)
        return read_params(path)

    return call


@pytest.mark.parametrize("form", FORMS)
def test_form(read, form):
    (name, array), *rest = read(FORMS[form]).items()
    assert (name, array.dtype, rest) == ("w", np.float32, [])
    np.testing.assert_array_equal(array, MATRIX)


def test_arrays_without_names_are_a_list(read):
    assert [x.tolist() for x in read(npz(np.savez, MATRIX))] == [MATRIX.tolist()]
    assert read(listed(names=())) == []


def test_array_that_never_had_a_value_is_empty(read):
    assert read(listed(struct.pack("<Ii", 0xF993FAC9, 0) + shape()))["w"].size == 0


def test_loaded_arrays_are_writable_and_may_replace_their_own_file(tmp_path):
    path = str(tmp_path / "model.params")
    mx.nd.save(path, {"w": mx.nd.array(MATRIX)})
    loaded = mx.nd.load(path)
    loaded["w"][:] = 7
    np.testing.assert_array_equal(mx.nd.load(path)["w"].asnumpy(), MATRIX)
    mx.nd.save(path, loaded)
    assert loaded["w"].asnumpy().tolist() == mx.nd.load(path)["w"].asnumpy().tolist() == [[7] * 3] * 4


def npz_with_false_size():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("w.npy", header.getvalue())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b'{"nodes": []}', "JSON"),
        (pickle.dumps({}), "pickle"),
        (npz(w=np.array([{}])), "pickled objects are never opened"),
        (struct.pack("<QQQ", 0x112, 0, 2**60), "truncated"),
        (listed(struct.pack("<Ii", 0xF993FAC9, 0) + shape(10**6, 10**6) + CPU_FLOAT32), "truncated"),
        (
            listed(struct.pack("<Ii", 0xF993FAC9, 0) + shape(-4, -3) + CPU_FLOAT32 + MATRIX.tobytes()),
            "not a valid shape",
        ),
        (listed(struct.pack("<Iii", 0xF993FAC9, 0, 10**9)), "axes, and the limit is 32"),
        (listed(sparse(1, MATRIX[[1]], [1], dense=(10**12, 3))), "limit"),
        (listed(sparse(1, MATRIX[[1]], [9])), "cannot be made dense"),
        (listed(sparse(1, MATRIX[[1]], [1]), names=(b"a", b"b")), "1 arrays have 2 names"),
        (npz_with_false_size(), "truncated"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_error_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(FileError, match=rf"model\.params: .*{cause}"):
        read(content)


def test_bfloat16_is_reported_as_unsupported(read):
    with pytest.raises(UnsupportedError, match="bfloat16"):
        read(listed(struct.pack("<Ii", 0xF993FAC9, 0) + shape(1) + struct.pack("<iii", 1, 0, 12) + b"\0\0"))


@pytest.mark.parametrize("form", FORMS)
def test_every_truncation_is_rejected(read, form):
    for length in range(len(FORMS[form])):
        with pytest.raises(FileError):
            read(FORMS[form][:length])


@seeded
@given(st.sampled_from(sorted(FORMS)), st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), max_size=3))
def test_damage_raises_only_our_errors(read, form, changes):
    content = bytearray(FORMS[form])
    for position, byte in changes:
        content[position % len(content)] = byte
    with contextlib.suppress(Error):
        assert isinstance(read(content), dict | list)


@pytest.mark.slow
@seeded
@given(
    st.dictionaries(
        st.text(max_size=5),
        arrays.arrays(st.sampled_from(DTYPES), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
        min_size=1,
        max_size=3,
    )
)
def test_round_trip(tmp_path_factory, named):
    write_params(path := tmp_path_factory.getbasetemp() / "round-trip.params", named)
    described = [{k: (x.dtype, x.shape, x.tobytes()) for k, x in each.items()} for each in (read_params(path), named)]
    assert described[0] == described[1]


@pytest.mark.parametrize("form", FORMS)
def test_loaded_arrays_outlive_their_file(tmp_path, form):
    (path := tmp_path / "model.params").write_bytes(FORMS[form])
    loaded = mx.nd.load(path)
    with path.open("r+b") as file:
        file.write(bytes(len(FORMS[form])))
    np.testing.assert_array_equal(loaded["w"].asnumpy(), MATRIX)
