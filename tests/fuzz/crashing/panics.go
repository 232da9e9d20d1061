// Panics in one of two places, chosen by the first byte of a short input.
package main

import (
	"io"
	"os"
)

func main() {
	input, _ := io.ReadAll(os.Stdin)
	if input[0] == 'a' {
		os.Exit(int(input[5]))
	}
	os.Exit(int(input[9]))
}
