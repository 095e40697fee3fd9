<%@ Page Language="C#" %>
<%@ Import Namespace="System.Data" %>
<script runat="server">
  void Bind() {
    var data = new DataSet();
    data.ReadXml(Server.MapPath("products.xml"));
    total.Text = data.Tables[0].Rows.Count + " products";
    grid.DataSource = data.Tables[0];
    grid.DataBind();
  }
  void Page_Load() { if (!IsPostBack) Bind(); }
  void Turn(object sender, DataGridPageChangedEventArgs e) {
    grid.CurrentPageIndex = e.NewPageIndex;
    Bind();
  }
</script>
<!DOCTYPE html>
<html><head><title>Products</title></head><body>
<form id="form" runat="server">
  <asp:Label ID="total" runat="server" />
  <asp:DataGrid ID="grid" runat="server" AllowPaging="true" PageSize="20" OnPageIndexChanged="Turn">
    <PagerStyle Mode="NumericPages" PageButtonCount="5" CssClass="pager" />
    <ItemStyle CssClass="row" />
  </asp:DataGrid>
</form>
</body></html>
