/* Stands in for the library of Adapteva's simulator, which some releases of e-hal are linked against. */
int es_init(void) { return -1; }
