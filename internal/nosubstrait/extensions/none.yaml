# substrait-go needs one extension to set itself up.
urn: extension:nexus:none
