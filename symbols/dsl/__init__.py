"""What `mx.nd` and `mx.sym` have in common: functions, namespaces and arithmetic, derived from the operator table."""
