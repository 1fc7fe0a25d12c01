extern "C" int allocate_by_linker();

int main() { return allocate_by_linker(); }
