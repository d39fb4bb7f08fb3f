"""Records TVM's passes, for apache-tvm and for the TVM inside TileLang."""
