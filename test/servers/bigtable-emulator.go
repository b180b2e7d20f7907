// Serves Google's in-memory Bigtable emulator on the address given.
package main

import (
	"log"
	"os"

	"cloud.google.com/go/bigtable/bttest"
)

func main() {
	if _, err := bttest.NewServer(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	select {}
}
