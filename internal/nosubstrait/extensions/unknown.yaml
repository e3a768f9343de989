# A folder must hold a file to be embedded, and substrait-go skips one of this name.
