import numpy as np

from cases import case, integers, normal, weight

WIDTH, SIZE = 3, 4
GATES = {"lstm": 4, "gru": 3, "rnn_relu": 1, "rnn_tanh": 1}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def one_step(mode, x, hidden, h, c, low, high):
    """Compute the next states from a step's input and hidden products. The gates are in MXNet's order."""
    if mode == "gru":
        reset, update = sigmoid(x + hidden).reshape(3, -1)[:2]
        return (1 - update) * np.tanh(x[-SIZE:] + reset * hidden[-SIZE:]) + update * h, c
    if mode != "lstm":
        return np.tanh(x + hidden) if mode == "rnn_tanh" else np.maximum(x + hidden, 0), c
    i, f, g, o = (x + hidden).reshape(4, -1)
    c = np.fmin(np.fmax(sigmoid(f) * c + sigmoid(i) * np.tanh(g), low), high)
    return sigmoid(o) * np.tanh(c), c


def as_on_a_gpu(mode, bidirectional=False, projection_size=0, use_sequence_length=False, **clipping):
    """Make a reference for one layer. It is needed because MXNet on a CPU ignores lengths and clipping."""
    rows, count, out_size = GATES[mode] * SIZE, 1 + bidirectional, projection_size or SIZE
    limits = clipping.get("lstm_state_clip_min", -np.inf), clipping.get("lstm_state_clip_max", np.inf)

    def reference(data, packed, state, *others):
        h, c = state.copy(), (others[0] if mode == "lstm" else state).copy()
        lengths = others[-1].astype(int) if use_sequence_length else [len(data)] * data.shape[1]
        matrices, biases = np.split(packed, [-2 * rows * count])
        out = np.zeros((*data.shape[:2], count, out_size), data.dtype)
        for at, (flat, bias) in enumerate(zip(np.split(matrices, count), biases.reshape(count, 2, rows))):
            w, r, projection = np.split(flat, [rows * WIDTH, rows * (WIDTH + out_size)])
            for n, length in enumerate(lengths):
                for t in range(length)[:: -1 if at else 1]:
                    products = w.reshape(rows, -1) @ data[t, n] + bias[0], r.reshape(rows, -1) @ h[at, n] + bias[1]
                    new, c[at, n] = one_step(mode, *products, h[at, n], c[at, n], *limits)
                    out[t, n, at] = h[at, n] = projection.reshape(-1, SIZE) @ new if projection_size else new
        return [out.reshape(*data.shape[:2], -1), h, c][: 3 if mode == "lstm" else 2]

    return reference


def rnn(mode, layers=1, dtype="float32", saved=True, state=None, lengths=None, gpu=False, **attrs):
    count, projected = 1 + attrs.get("bidirectional", 0), attrs.get("projection_size", 0)
    out_size, rows = projected or SIZE, GATES[mode] * SIZE
    widths = [WIDTH] + [count * out_size] * (layers - 1)
    packed = normal(str(count * sum(rows * (w + out_size + 2) + projected * SIZE for w in widths)), dtype, 0.5)
    sizes = [out_size, SIZE] if mode == "lstm" else [SIZE]
    states = [(state or (lambda shape: normal(shape, dtype)))(f"{layers * count},N,{size}") for size in sizes]
    attrs |= {"use_sequence_length": True} if lengths else {}
    return case(
        "RNN",
        normal(f"T,N,{WIDTH}", dtype),
        weight(packed) if saved else packed,
        *states,
        *[lengths] * bool(lengths),
        reference=as_on_a_gpu(mode, **attrs) if gpu or lengths else None,
        **{"mode": mode, "state_size": SIZE, "num_layers": layers, "state_outputs": True, **attrs},
    )


def zeros(shape):
    """The initial state as Gluon creates it, with a batch size that must be inferred."""
    return case("_zeros", shape=f"({shape.replace('N', '0')})")


def coupled_cell(x, w, r, peepholes):
    """An LSTM in ONNX's layout that runs in reverse, with peepholes, `input_forget` and a clip of 1."""
    h = c = np.zeros((x.shape[1], SIZE), x.dtype)
    out, (into, outof, _) = [], peepholes.reshape(3, SIZE)
    for step in x[::-1]:
        i, o, _, g = np.split(step @ w[0].T + h @ r[0].T, 4, axis=1)
        i = sigmoid(np.clip(i + into * c, -1, 1))
        c = (1 - i) * c + i * np.tanh(np.clip(g, -1, 1))
        h = sigmoid(np.clip(o + outof * c, -1, 1)) * np.tanh(c)
        out.insert(0, h[None])
    return [np.stack(out), h[None], c[None]]


CLIPPING = {"lstm_state_clip_min": -0.3, "lstm_state_clip_max": 0.5}

CASES = [
    rnn("lstm"),
    rnn("lstm", 2, bidirectional=True, p=0.5),
    rnn("lstm", 2, state=zeros, state_outputs=False),
    rnn("lstm", dtype="float64"),
    rnn("lstm", 2, projection_size=2),
    rnn("lstm", 2, saved=False, projection_size=2, bidirectional=True),
    rnn("gru", 2, saved=False, bidirectional=True),
    rnn("gru", state=zeros, bidirectional=True),
    rnn("gru", dtype="float64", state_outputs=False),
    rnn("rnn_relu", 2, bidirectional=True),
    rnn("rnn_tanh", 3),
    rnn("rnn_tanh", dtype="float16", gpu=True),
    rnn("lstm", gpu=True, **CLIPPING),
    rnn("lstm", gpu=True, lstm_state_clip_nan=True, **CLIPPING),
    rnn("lstm", lengths=integers("N", 1, 6), bidirectional=True),
    rnn("lstm", lengths=integers("N", 1, 6, "int32"), bidirectional=True, projection_size=2, **CLIPPING),
    rnn("gru", lengths=integers("N", 1, 6, "int32"), bidirectional=True),
    rnn("rnn_relu", lengths=integers("N", 1, 6, "int64"), bidirectional=True),
    case(
        "_onnx_recurrent",
        "T,N,3",
        *map(weight, ("1,16,3", "1,16,4", "1,12")),
        mode="lstm",
        hidden_size=SIZE,
        direction="reverse",
        given="(peepholes,)",
        clip=1,
        input_forget=True,
        reference=coupled_cell,
    ),
]
