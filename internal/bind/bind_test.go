package bind_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

type Paging struct {
	Page int64 `query:"page" json:"page,omitempty"`
}

type order struct {
	*Paging
	Shop    int64                 `path:"shop" json:"shop"`
	Name    string                `json:"name,omitempty"`
	Count   uint8                 `json:"count,omitempty"`
	Price   *float64              `json:"price,omitempty"`
	Gift    bool                  `json:"gift,omitempty"`
	Tags    []string              `json:"tags,omitempty"`
	When    time.Time             `json:"when,omitzero"`
	Wait    time.Duration         `query:"wait" json:"wait,omitempty"`
	From    netip.Addr            `json:"from,omitzero"`
	Address struct{ Zip int }     `json:"address,omitzero"`
	Photo   *multipart.FileHeader `form:"photo" json:"-"`
	Admin   bool                  `json:"-"`
}

func (o *order) Validate() error {
	switch o.Name {
	case "plain":
		return errors.New("that name is taken")
	case "fields":
		return &brisk.Error{Status: 409, Fields: map[string]string{"name": "is taken"}}
	}
	return nil
}

func multipartBody(fields ...string) (contentType, body string) {
	var text strings.Builder
	form := multipart.NewWriter(&text)
	for i := 0; i < len(fields); i += 2 {
		if name, file, ok := strings.Cut(fields[i], "@"); ok {
			part, _ := form.CreateFormFile(name, file)
			io.WriteString(part, fields[i+1])
		} else {
			form.WriteField(name, fields[i+1])
		}
	}
	form.Close()
	return form.FormDataContentType(), text.String()
}

func typed(line, contentType, body string) string {
	return servertest.Request(line, fmt.Sprintf("Content-Type: %s\r\nContent-Length: %d\r\n", contentType, len(body)), body)
}

func TestBind(t *testing.T) {
	router := brisk.NewRouter()
	router.SetValidator(func(v any) error {
		if o, ok := v.(*order); ok && o.Name == "library" {
			return errors.New("the validator objects")
		}
		return nil
	})
	router.Post("/{shop}", func(c brisk.Ctx) error {
		var o order
		if err := c.Bind(&o); err != nil {
			return err
		}
		testkit.Assert(!o.Admin)
		if o.Photo != nil {
			f, _ := o.Photo.Open()
			content, _ := io.ReadAll(f)
			o.Name += " " + o.Photo.Filename + " " + string(content)
		}
		return c.JSON(200, o)
	})
	router.Post("/list", func(c brisk.Ctx) error {
		var list []int
		return cmp.Or(c.Bind(&list), c.JSON(200, list))
	})
	router.Post("/own", func(c brisk.Ctx) error {
		v := struct {
			Limit int     `query:"limit"`
			Sort  *string `query:"sort"`
		}{1, new("name")}
		return cmp.Or(c.Bind(&v), c.JSON(200, v))
	})
	router.Post("/forged", func(c brisk.Ctx) error {
		var v struct{ File *multipart.FileHeader }
		return cmp.Or(c.Bind(&v), c.JSON(200, v.File == nil))
	})
	router.Post("/value", func(c brisk.Ctx) error { return c.Bind(order{}) })
	router.Post("/map", func(c brisk.Ctx) error {
		return c.Bind(&struct {
			M map[int]int `query:"m"`
		}{})
	})

	const (
		asJSON, asForm = "application/json", "application/x-www-form-urlencoded"
		clean          = `{"shop":7,"name":"Zoë","count":2,"price":1.5,"gift":true,"tags":["a","b"],"when":"2020-01-02T00:00:00Z"}`
		cleanForm      = "name=Zo%C3%AB&count=2&price=1.5&gift=true&tags=a&tags=b&when=2020-01-02"
	)
	partsType, parts := multipartBody("name", "Zoë", "count", "2", "price", "1.5", "gift", "on", "tags", "a", "tags", "b", "when", "2020-01-02T00:00")
	photoType, photo := multipartBody("name", "n", "photo@a.jpg", "pixels")
	// From Go 1.27, encoding/json names the item that has the wrong type.
	wrongItem := "400 map[tags:each item must be a string]"
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal([]byte("[1]"), new([]string)))
	if mismatch.Field != "" {
		wrongItem = "400 map[tags.0:must be a string]"
	}
	tests := []struct{ target, contentType, body, want string }{
		{"/7", asJSON, clean, clean},
		{"/7", "Application/JSON; Charset=UTF-8", clean + "\r\n", clean},
		{"/7", `application/merge-patch+json;charset="utf8";`, "\ufeff" + clean, clean},
		{"/7", asJSON + "; charset=ISO-8859-1", `{"name":"Zo\u00eb"}`, `{"shop":7,"name":"Zoë"}`},
		{"/7", asForm, cleanForm, clean},
		{"/7", "APPLICATION/X-WWW-FORM-URLENCODED; charset=utf-8", "\ufeff" + cleanForm + "\r\n", clean},
		{"/7", asForm, "Name=Zo%C3%AB&count=+2+&price=1.5&gift=0&gift=ON&tags[]=a&tags[]=&tags[]=b&when=2020-01-02+00:00:00+00:00", clean},
		{"/7", partsType, parts, clean},
		{"/7", photoType, photo, `{"shop":7,"name":"n a.jpg pixels"}`},
		{"/7?page=", asForm, "name=&count=&price=&gift=&tags=&when=&from=", `"shop":7}`},
		{"/7?page=3&wait=1s&name=no", "", "", `{"page":3,"shop":7,"wait":1000000000}`},
		{"/7?page=3", asJSON, `{"shop":1,"page":1,"admin":true}`, `{"page":3,"shop":7}`},
		{"/7", asForm, "admin=true&Admin=true&shop=1&from=::1", `{"shop":7,"from":"::1"}`},
		{"/own", asJSON, `{"Limit":9,"Sort":"x"}`, `{"Limit":1,"Sort":"name"}`},
		{"/own?limit=2", asForm, "limit=9&sort=x", `{"Limit":2,"Sort":"name"}`},
		{"/list", asJSON, "[1, 2]", "[1,2]"},

		{"/x?page=1.5", asForm, "count=256&price=1,5&gift=maybe&when=01/02/2020", `400 map[count:must be a whole number from 0 to 255 gift:must be true or false ` +
			`page:must be a whole number price:must be a number, such as 1.5 shop:must be a whole number when:must be a date or a time`},
		{"/7", asForm, "price=NaN", "400 map[price:must be a number"},
		{"/7", asForm, "name=Zo%EB", "400 map[name:must be text in UTF-8]"},
		{"/7", asForm, "from=nowhere", "400 map[from:ParseAddr"},
		{"/7", asForm, "name=100%", "400 map[] the form is malformed"},
		{"/7?page=%zz", "", "", "400 map[] the query is malformed"},
		{"/7", asJSON, `{"count":"2"}`, "400 map[count:must be a whole number from 0 to 255]"},
		{"/7", asJSON, `{"address":{"Zip":true}}`, "400 map[address.Zip:must be a whole number]"},
		{"/7", asJSON, `{"name":"a","when":"today"}`, "400 map[when:parsing time"},
		{"/7", asJSON, `{"tags":[1]}`, wrongItem},
		{"/7", asJSON, `{"tags":"a"}`, "400 map[tags:must be a list]"},
		{"/%20", asJSON, `{"shop":9}`, "400 map[shop:must be a whole number]"},
		{"/7", partsType, parts[:strings.Index(parts, `name="count"`)], "400 map[] the multipart form is malformed"},
		{"/forged", asJSON, `{"File":{"Filename":"../x"}}`, "true"},
		{"/7", asJSON, "[]", "400 map[] the body must be an object"},
		{"/7", asJSON, "{\n  \"name\": \"é\",\n}", "400 map[] the body is not valid JSON at line 3, column 1"},
		{"/7", asJSON, "{\"name\":\"Zo\xeb\"}", "400 map[] the body is not valid UTF-8"},
		{"/7", asJSON + "; charset=windows-1252", "{\"name\":\"Zo\xeb\"}", "415 map[] the body is in windows-1252"},
		{"/7", asJSON, "\xff\xfe{\x00}\x00", "415 map[] the body is in UTF-16"},
		{"/7", asForm, clean, "415 map[] the body is labelled as a form; for JSON"},
		{"/7", "text/plain", clean, "415 map[] the body is text/plain"},
		{"/7", "", clean, "415 map[] the body has no Content-Type"},
		{"/7", asJSON + "\r\nContent-Encoding: gzip", "x", "415 map[] the body has the Content-Encoding"},
		{"/7", "multipart/form-data", parts, "400 map[] the Content-Type of the multipart form has no boundary"},
		{"/7", partsType, parts[:200], "400 map[] the multipart form is malformed"},
		{"/7", asJSON, `{"name":"library"}`, "422 map[] the validator objects"},
		{"/7", asJSON, `{"name":"plain"}`, "422 map[] that name is taken"},
		{"/7", asJSON, `{"name":"fields"}`, "409 map[name:is taken]"},
		{"/value", "", "", "500"},
		{"/map", "", "", "500"},
	}
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, router)
		conn := ts.Dial()
		for _, test := range tests {
			res, got := conn.Send(typed("POST "+test.target, test.contentType, test.body)).ReadResponse()
			if res.StatusCode != 200 {
				var problem struct {
					Status int
					Detail string
					Fields map[string]string
				}
				testkit.Check(t, json.Unmarshal([]byte(got), &problem))
				testkit.Equal(t, "type", res.Header.Get("Content-Type"), "application/problem+json")
				got = fmt.Sprint(problem.Status, problem.Fields, " ", problem.Detail)
			}
			testkit.Contains(t, fmt.Sprintf("%s %s %.60q", test.target, test.contentType, test.body), got, test.want)
		}
		testkit.Contains(t, "log", ts.Log.String(), "needs a pointer")
		testkit.Contains(t, "log", ts.Log.String(), "UnmarshalText")
	})
}

func TestPartsStream(t *testing.T) {
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		arrived := make(chan bool, 10)
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			c.SetBodyLimit(150_000)
			account := ""
			for part, err := range c.Parts() {
				if err != nil {
					return err
				}
				arrived <- true
				n, err := io.Copy(io.Discard, part)
				if err != nil {
					return err
				}
				account += fmt.Sprintf("%s %q %d;", part.Name, part.FileName, n)
			}
			return c.Text(200, account)
		}))
		contentType, body := multipartBody(`a@C:\dir\a.txt`, servertest.LongText, "b", "x")
		raw := typed("POST /", contentType, body)
		conn := ts.Dial().Send(raw[:50_000])
		<-arrived
		conn.Send(raw[50_000:]).Expect(200, `a "a.txt" 100000;b "" 1;`)

		_, twice := multipartBody("a@a", servertest.LongText+servertest.LongText)
		for raw, want := range map[string]int{
			typed("POST /", contentType, body[:80]): 400, typed("POST /", contentType, body[:5000]): 400, typed("POST /", "application/json", "{}"): 415, typed("POST /", contentType, twice): 413,
		} {
			res, _ := ts.Dial().Send(raw).ReadResponse()
			testkit.Equal(t, "status", res.StatusCode, want)
		}
	})
}
