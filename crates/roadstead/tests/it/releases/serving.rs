//! What later releases change about requests as such.
