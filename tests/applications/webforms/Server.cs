// Serves the pages in the current folder. Debian's own server for them, xsp4, does not start.
using System;
using System.IO;
using System.Net;
using System.Web;
using System.Web.Hosting;

public class Server : MarshalByRefObject {
  static void Main(string[] arguments) {
    var host = ApplicationHost.CreateApplicationHost(typeof(Server), "/", Environment.CurrentDirectory);
    ((Server) host).Listen(arguments[0]);
  }

  public void Listen(string port) {
    var listener = new HttpListener();
    listener.Prefixes.Add("http://127.0.0.1:" + port + "/");
    listener.Start();
    while (true) HttpRuntime.ProcessRequest(new Exchange(listener.GetContext()));
  }
}

class Exchange : SimpleWorkerRequest {
  readonly HttpListenerContext context;
  readonly MemoryStream reply = new MemoryStream();

  public Exchange(HttpListenerContext context)
      : base(context.Request.Url.AbsolutePath.TrimStart('/'), context.Request.Url.Query.TrimStart('?'), TextWriter.Null) {
    this.context = context;
  }

  public override string GetHttpVerbName() { return context.Request.HttpMethod; }
  public override string GetKnownRequestHeader(int index) {
    return context.Request.Headers[GetKnownRequestHeaderName(index)];
  }
  public override int ReadEntityBody(byte[] buffer, int size) {
    return context.Request.InputStream.Read(buffer, 0, size);
  }
  public override void SendStatus(int code, string text) { context.Response.StatusCode = code; }
  public override void SendResponseFromMemory(byte[] data, int length) { reply.Write(data, 0, length); }
  public override void EndOfRequest() {
    context.Response.ContentType = "text/html; charset=utf-8";
    context.Response.Close(reply.ToArray(), true);
  }
}
