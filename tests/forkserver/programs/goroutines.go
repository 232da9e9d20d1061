// Grows stacks, collects garbage and recovers from a fault. The input "crash" aborts.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

func depth(n int) int {
	if n == 0 {
		runtime.GC()
		return 0
	}
	return depth(n-1) + 1
}

func main() {
	word, _ := os.ReadFile(os.Args[1])
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { results <- depth(1000 * len(word)) }()
	}
	fmt.Println(<-results + <-results + <-results + <-results)
	if string(word) == "crash" {
		debug.SetTraceback("crash")
	} else {
		defer func() { fmt.Println(recover()) }()
	}
	var nowhere *int
	fmt.Println(*nowhere)
}
