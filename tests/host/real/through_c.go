// Work for Go's runtime: goroutines pass strings through C's heap while the collector runs.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

func main() {
	const workers = 4
	totals := make(chan int)
	for worker := 0; worker < workers; worker++ {
		go func() {
			total := 0
			for n := 0; n < 50000; n++ {
				text := C.CString(strings.Repeat("word ", n%400))
				total += len(C.GoString(text))
				C.free(unsafe.Pointer(text))
			}
			totals <- total
		}()
	}
	for worker := 0; worker < workers; worker++ {
		fmt.Println(<-totals)
	}
}
