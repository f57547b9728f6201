from cases import case, given, integers, normal

LENGTHS = {"use_sequence_length": True}

CASES = [
    case("SequenceMask", "T,N,2", value=3),
    case("SequenceMask", "T,N", integers("N", 0, 6), **LENGTHS),
    case("SequenceMask", "N,T,2,C", integers("N", 1, 6, "int32"), axis=1, value=-1e18, **LENGTHS),
    case("SequenceMask", integers("T,3,2", 0, 9, "int32"), given([0, 2.7, 9]), value=-2.5, **LENGTHS),
    case("SequenceMask", normal("N,T,2", "float16"), integers("N", 1, 6), axis=1, value=0.3, **LENGTHS),
    case("SequenceLast", "T,N,2"),
    case("SequenceLast", "N,T", axis=1),
    case("SequenceLast", "T,N,2,C", integers("N", 1, 6), **LENGTHS),
    case("SequenceLast", integers("N,T", 0, 9, "int64"), integers("N", 1, 6, "int32"), axis=1, **LENGTHS),
    case("SequenceReverse", "T,N"),
    case("SequenceReverse", "T,N,2,C", integers("N", 1, 6), **LENGTHS),
    case("SequenceReverse", normal("T,3,2", "float64"), given([0, 5, 2], "int64"), **LENGTHS),
]
