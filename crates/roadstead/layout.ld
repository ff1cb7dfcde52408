/* Gathers code that many servers never run. The kernel maps code in 64 KiB at a time or more, so where it lies between
   busy functions it is resident all the same. A pattern that no longer matches does no harm. */
SECTIONS {
  .text.rare : {
    /* Commands other than `serve` */
    *(.text.*similar* .text.*indicatif* .text.*clap_complete*)
    /* etcd, the fleet, HTTP/2, compression */
    *(.text.*etcd* .text.*fleet*merged* .text.*4rest5fleet* .text.*2h2* .text.*h2..* .text.*miniz*)
    /* Definitions, policies, OpenAPI */
    *(.text.*kinds*apiextensions* .text.*structural* .text.*3cel* .text.*..cel..* .text.*roadstead_openapi*)
    *(.text.*regex* .text.*aho_corasick* .text.*3url* .text.*idna*)
    /* Sorting more than a few items, and backtraces */
    *(.text.*6stable9quicksort* .text.*drift* .text.*5gimli4read*)
  }
} INSERT AFTER .text;
