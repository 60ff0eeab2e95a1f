// Command apidoc prints docs/api.md from the types in the folder that it is given. make generate runs it.
package main

import (
	"fmt"
	"log"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: apidoc FOLDER")
	}
	types, err := readTypes(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(render(types))
}
