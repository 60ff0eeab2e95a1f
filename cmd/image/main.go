// Command image packs built programs into Countersign's container image. It needs no container engine and no base image,
// and the same programs always give the same bytes. make image runs it in the repository's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version, for a label and for the image's name in the archive")
	flag.StringVar(&r.revision, "revision", "", "the commit, for a label")
	flag.StringVar(&r.source, "source", "", "the repository's URL, for a label")
	output := flag.String("output", "", "the file to write")
	layerOnly := flag.Bool("layer", false, "write only the files of one program's image, as a tar archive")
	flag.Parse()
	if err := run(r, *output, *layerOnly, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(r release, output string, layerOnly bool, programs []string) error {
	if output == "" || len(programs) == 0 || layerOnly && len(programs) > 1 {
		return errors.New("give -output, and one program for each platform, or a single one with -layer")
	}
	var content []byte
	var err error
	if layerOnly {
		content, err = layer(programs[0])
	} else {
		content, err = r.archive(programs)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(output, content, 0o644)
}
