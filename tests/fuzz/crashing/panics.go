// Each byte of standard input, up to a space, is an order. The rest is for the messages.
package main

import (
	"io"
	"os"
	"runtime/debug"
	"strings"
)

var nowhere *int
var kept []byte

func survive() {
	defer func() {
		recover()
		debug.PrintStack()
	}()
	*nowhere = 1
}

func main() {
	input, _ := io.ReadAll(os.Stdin)
	orders, text, _ := strings.Cut(string(input), " ")
	for _, order := range orders {
		switch order {
		case 'a':
			os.Exit(int(input[len(input)+5]))
		case 'b':
			panic("cannot take " + text)
		case 'n':
			*nowhere = 2
		case 'A':
			go func() { panic(text) }()
			select {}
		case 'c':
			survive()
		case 'p':
			println(text)
		case 'm':
			kept = make([]byte, 1<<46)
		case 'x':
			os.Exit(2)
		}
	}
}
