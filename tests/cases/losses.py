import numpy as np

from cases import case, label

CASES = [
    case("SoftmaxOutput", "N,C", label()),
    case("SoftmaxOutput", "N,C,T", label()),
    case("SoftmaxOutput", "N,C,T", label(), preserve_shape=True),
    case("SoftmaxOutput", "N,C,2,T", label(), multi_output=True, use_ignore=True, normalization="valid"),
    case("Softmax", "N,C", label()),
    case("LinearRegressionOutput", "N,1", label(), grad_scale=2),
    case("LogisticRegressionOutput", "N,C", label()),
    case("MAERegressionOutput", "N,C", label()),
    case("SVMOutput", "N,C", label(), margin=2, use_linear=True),
    case(
        "WarpCTC",
        "N,T",
        label(),
        label_length=2,
        input_length=1,
        reference=lambda x: [np.exp(x) / np.exp(x).sum(1, keepdims=True)],
    ),
    case("LinearRegressionOutput", "N,T", label(), out_grad=True),
]
