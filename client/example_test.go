package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/briskhttp/brisk/client"
)

func ExampleClient_Do() {
	var c client.Client
	var res client.Response
	req := client.Request{Method: "POST", URL: "http://127.0.0.1:8080/orders", Body: []byte(`{"item":7}`)}
	req.Header.Set("Content-Type", "application/json")

	err := c.Do(context.Background(), &req, &res)
	if failure, ok := errors.AsType[*client.Error](err); ok {
		log.Fatalf("%v (safe to send again: %v)", failure, failure.Retryable)
	}
	fmt.Println(res.Status, res.Header.Get("Location"), string(res.Body))
}

func ExampleClient_Open() {
	var c client.Client
	var res client.Response
	if err := c.Open(context.Background(), &client.Request{URL: "http://127.0.0.1:8080/export"}, &res); err != nil {
		log.Fatal(err)
	}
	defer res.Stream.Close()
	if _, err := io.Copy(os.Stdout, res.Stream); err != nil {
		log.Print(err)
	}
}

func ExampleClient_RoundTrip() {
	std := &http.Client{Transport: new(client.Client)}
	res, err := std.Get("http://127.0.0.1:8080/")
	if err != nil {
		log.Fatal(err)
	}
	defer res.Body.Close()
	fmt.Println(res.Status)
}
