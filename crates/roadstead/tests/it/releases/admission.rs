//! Admission plugins and pod security levels that later releases add.
