"""The DICOM node: receive, assemble, queue and deliver."""
