"""What `mx.nd` and `mx.sym` share: functions, namespaces and arithmetic, all derived from the operator table."""
