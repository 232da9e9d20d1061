// Parses the named file as JSON.
package main

import (
	"encoding/json"
	"os"
)

func main() {
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		os.Exit(2)
	}
	var value any
	if json.Unmarshal(text, &value) != nil {
		os.Exit(1)
	}
}
