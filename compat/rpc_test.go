package compat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

type text = wrapperspb.StringValue

func connectService() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/s/Once", connect.NewUnaryHandler("/s/Once", func(_ context.Context, r *connect.Request[text]) (*connect.Response[text], error) {
		if r.Msg.Value == "" {
			return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("say something"))
		}
		res := connect.NewResponse(r.Msg)
		res.Trailer().Set("Sum", "1")
		return res, nil
	}))
	mux.Handle("/s/Twice", connect.NewServerStreamHandler("/s/Twice", func(_ context.Context, r *connect.Request[text], out *connect.ServerStream[text]) error {
		return errors.Join(out.Send(r.Msg), out.Send(r.Msg))
	}))
	mux.Handle("/s/Chat", connect.NewBidiStreamHandler("/s/Chat", func(_ context.Context, chat *connect.BidiStream[text, text]) error {
		for said, err := chat.Receive(); err == nil; said, err = chat.Receive() {
			chat.Send(said)
		}
		return connect.NewError(connect.CodeAborted, errors.New("bye"))
	}))
	return mux
}

func TestConnect(t *testing.T) {
	for name, options := range map[string][]connect.ClientOption{"connect": nil, "grpc": {connect.WithGRPC()}, "grpc-web": {connect.WithGRPCWeb()}} {
		t.Run(name, func(t *testing.T) {
			compareProxied(t, both, func(serve serveFunc) string {
				s := serve(connectService())
				client := func(method string) *connect.Client[text, text] {
					return connect.NewClient[text, text](s.client, s.server.ExternalURL("/s/"+method), options...)
				}
				res, err := client("Once").CallUnary(s.Context(), connect.NewRequest(wrapperspb.String(long)))
				testkit.Check(s, err)
				_, refusal := client("Once").CallUnary(s.Context(), connect.NewRequest(new(text)))
				result := fmt.Sprintln(len(res.Msg.Value), res.Trailer().Get("Sum"), refusal)
				stream, err := client("Twice").CallServerStream(s.Context(), connect.NewRequest(wrapperspb.String("x")))
				testkit.Check(s, err)
				for stream.Receive() {
					result += stream.Msg().Value
				}
				return fmt.Sprint(result, " ", stream.Err())
			}, "230000 1 invalid_argument: say something", "xx <nil>")

			compareProxied(t, http2, func(serve serveFunc) (result string) {
				s := serve(connectService())
				chat := connect.NewClient[text, text](s.client, s.server.ExternalURL("/s/Chat"), options...).CallBidiStream(s.Context())
				for _, said := range []string{"a", long, "bc"} {
					testkit.Check(s, chat.Send(wrapperspb.String(said)))
					heard, err := chat.Receive()
					testkit.Check(s, err)
					result += fmt.Sprint(len(heard.Value), " ")
				}
				chat.CloseRequest()
				_, err := chat.Receive()
				return result + err.Error()
			}, "1 230000 2 aborted: bye")
		})
	}
}

type grpcService struct {
	pb.UnimplementedTestServiceServer
	ended chan error
}

func (grpcService) UnaryCall(ctx context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	grpc.SetTrailer(ctx, metadata.Pairs("token", metadata.ValueFromIncomingContext(ctx, "token")[0]))
	if r.Payload == nil {
		return nil, status.Error(codes.InvalidArgument, "no payload")
	}
	return &pb.SimpleResponse{Payload: r.Payload}, nil
}

func (s grpcService) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		r, err := stream.Recv()
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			<-stream.Context().Done()
			s.ended <- stream.Context().Err()
			return err
		case r.Payload == nil:
			return status.Error(codes.Aborted, "the server hung up")
		}
		stream.Send(&pb.StreamingOutputCallResponse{Payload: r.Payload})
	}
}

func TestGRPC(t *testing.T) {
	compareProxied(t, http2, func(serve serveFunc) string {
		server, service := grpc.NewServer(), grpcService{ended: make(chan error, 1)}
		pb.RegisterTestServiceServer(server, service)
		s, creds := serve(server), insecure.NewCredentials()
		if s.server.Mode.TLS {
			creds = credentials.NewClientTLSFromCert(servertest.Roots, "localhost")
		}
		conn, err := grpc.NewClient("passthrough:///"+s.server.Addr(), grpc.WithTransportCredentials(creds), grpc.WithNoProxy())
		testkit.Check(s, err)
		defer conn.Close()
		client, ctx := pb.NewTestServiceClient(conn), metadata.AppendToOutgoingContext(s.Context(), "token", "t1")

		var trailer metadata.MD
		res, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 3<<20)}}, grpc.Trailer(&trailer))
		testkit.Check(s, err)
		_, refusal := client.UnaryCall(ctx, new(pb.SimpleRequest))
		result := fmt.Sprintln(len(res.Payload.Body), trailer["token"], refusal)

		for _, ending := range []string{"client", "server", "cancel"} {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			stream, err := client.FullDuplexCall(ctx)
			testkit.Check(s, err)
			for i := range 200 {
				testkit.Check(s, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: make([]byte, i*i)}}))
				if res, err := stream.Recv(); err != nil || len(res.Payload.Body) != i*i {
					s.Fatalf("message %d: %v", i, err)
				}
			}
			switch ending {
			case "client":
				stream.CloseSend()
			case "server":
				stream.Send(new(pb.StreamingOutputCallRequest))
			case "cancel":
				cancel()
				result += fmt.Sprintln("the handler saw:", testkit.Receive(s, service.ended, "the handler"))
			}
			_, err = stream.Recv()
			result += fmt.Sprintln(ending, err)
		}
		return result
	}, "3145728 [t1]", "no payload", "client EOF", "the server hung up", "the handler saw: context canceled")
}
