"""`mx.np` and `mx.npx` for arrays and symbols alike, as a thin layer over the operator table."""
