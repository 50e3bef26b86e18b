package static_test

import (
	"log"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/static"
)

func ExampleDir() {
	router := brisk.NewRouter()
	assets, err := static.Dir("public", static.Options{Precompressed: true})
	if err != nil {
		log.Fatal(err)
	}
	router.Get("/assets/", assets) // /assets/app.js is public/app.js
}
