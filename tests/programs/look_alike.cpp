// A library whose name starts like the driver's, with a function of the same name as one of the driver's.
extern "C" int cuMemAlloc_v2() { return 0; }
